// What wmcp needs to open the test's page as its user.

/**
 * @typedef {object} Access The options of a test that a browser context does not give back.
 * @property {Record<string, string>} [extraHTTPHeaders]
 * @property {Credentials | Credentials[]} [httpCredentials]
 */

/** @typedef {{ username: string, password: string, origin?: string }} Credentials */

/**
 * The page's address, and the contents of a file for `--storage-state`.
 * @param {import("@playwright/test").Page} page
 * @param {Access} access
 * @param {Record<string, string>} [moreHeaders]
 */
export async function stateOf(page, { extraHTTPHeaders, httpCredentials = [] }, moreHeaders) {
  const url = new URL(page.url());
  if (!["http:", "https:"].includes(url.protocol)) {
    throw new Error(`wmcp opens the page again by its address, so it must be on http or https, not ${url.protocol}`);
  }
  const inAddress = url.username && {
    username: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
  };
  url.username = url.password = "";
  const isForPage = (/** @type {Credentials} */ { origin = url.origin }) => origin.toLowerCase() === url.origin;
  const credentials = inAddress || [httpCredentials].flat().find(isForPage);

  const headers = new Map();
  if (credentials) {
    const pair = Buffer.from(`${credentials.username}:${credentials.password}`);
    headers.set("authorization", `Basic ${pair.toString("base64")}`);
  }
  for (const [name, value] of Object.entries({ ...extraHTTPHeaders, ...moreHeaders })) {
    headers.set(name.toLowerCase(), value);
  }

  const saved = await page.context().storageState({ indexedDB: true });
  /** @type {Map<string, object>} */
  const origins = new Map(saved.origins.map((stored) => [stored.origin, stored]));
  const sessionStorage = await page.evaluate(() =>
    Object.entries(window.sessionStorage).map(([name, value]) => ({ name, value })),
  );
  if (sessionStorage.length > 0) {
    origins.set(url.origin, { origin: url.origin, localStorage: [], ...origins.get(url.origin), sessionStorage });
  }
  const state = { cookies: saved.cookies, origins: [...origins.values()], headers: Object.fromEntries(headers) };
  return { url: url.href, state };
}
