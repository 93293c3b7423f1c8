// Remembers the GET requests by which the page reads its data, to make them again.

const MAX_READS = 16;
const READ_DEADLINE_MS = 2000;
const MAX_READ_LENGTH = 2_000_000;
/** To ask again may renew a token that the page still needs, or end its session. */
const ABOUT_LOGIN = /token|[cx]srf|nonce|auth(?!ors?\b)|session|log-?(in|out)|sign-?(in|out)/i;

/** The headers that were last sent to each address. @type {Map<string, HeadersInit | undefined>} */
const pageReads = new Map();
/** The latest address that made room for a newer one. */
let forgottenRead = "";
/** @type {WeakMap<XMLHttpRequest, [string, string][]>} */
const headersOfReads = new WeakMap();

/**
 * @param {Promise<Response>} sent
 * @param {HeadersInit | undefined} headers
 */
function noteFetched(sent, headers) {
  sent.then((response) => noteRead(response.url, response.headers.get("content-type"), headers)).catch(() => {});
}

/** @param {XMLHttpRequest} request */
function noteOpened(request) {
  headersOfReads.set(request, []);
  const note = () =>
    noteRead(request.responseURL, request.getResponseHeader("content-type"), headersOfReads.get(request));
  request.addEventListener("load", note, { once: true });
}

/**
 * @param {string} url
 * @param {string | null} contentType
 * @param {HeadersInit | undefined} headers
 */
function noteRead(url, contentType, headers) {
  const { protocol, pathname } = new URL(url || "about:blank");
  if (!protocol.startsWith("http") || !contentType?.includes("json") || ABOUT_LOGIN.test(pathname)) return;
  pageReads.delete(url);
  pageReads.set(url, headers);
  if (pageReads.size <= MAX_READS) return;
  [forgottenRead] = pageReads.keys();
  pageReads.delete(forgottenRead);
}

/**
 * What each address answers now: null where it has nothing.
 * @param {string[]} earlier Addresses to ask too, which an earlier document read.
 * @param {boolean} mayReload
 */
async function readServer(earlier, mayReload) {
  const reloaded = mayReload ? readReload().catch(() => []) : [];
  const addresses = [...new Set([...earlier, ...pageReads.keys()])].filter((url) => url !== "reload");
  const read = await native.Promise.all(addresses.map((url) => readAgain(url).catch(() => [])));
  const answers = Object.fromEntries([...read.flat(), ...(await reloaded)]);
  return { answers, unread: [...addresses, forgottenRead].filter((url) => url && !(url in answers)) };
}

/**
 * As an entry, unless it fails or is too large.
 * @param {string} url
 */
async function readAgain(url) {
  const signal = AbortSignal.timeout(READ_DEADLINE_MS);
  const response = await nativeFetch(url, { cache: "no-store", headers: pageReads.get(url), signal });
  if ([404, 410].includes(response.status)) return [[url, null]];
  const text = await response.text();
  if (!response.ok || text.length > MAX_READ_LENGTH) return [];
  const data = JSON.parse(text);
  return [[url, text.length > LARGE_LENGTH ? text : data]];
}

/**
 * The lines of text that a reload would bring from the server, as an entry.
 * To load a page again may replace the token that its forms need, so such a page is left alone.
 */
async function readReload() {
  const fields = [...document.querySelectorAll("input[type=hidden], meta[name]")];
  const hasToken = fields.some((field) => ABOUT_LOGIN.test(field.getAttribute("name") ?? ""));
  if (hasToken || !location.protocol.startsWith("http") || ABOUT_LOGIN.test(location.pathname + location.search))
    return [];
  const response = await nativeFetch(location.href, {
    cache: "no-store",
    signal: AbortSignal.timeout(READ_DEADLINE_MS),
  });
  const html = await response.text();
  if (!response.ok || html.length > MAX_READ_LENGTH) return [];
  const { body } = new DOMParser().parseFromString(html, "text/html");
  const elements = [...body.querySelectorAll(":not(script, style, template)")];
  const texts = elements.flatMap((element) => [...element.childNodes].filter((node) => node instanceof Text));
  return [["reload", texts.map((text) => text.data.trim()).filter(Boolean)]];
}
