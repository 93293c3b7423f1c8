// Calls a tool in the test's own page, as an in-page agent would.

import { checkedTimeout, EXPIRED, within } from "./deadline.js";
import { addressOf, listUntil, namesIn, offersOf } from "./frames.js";
import { readArrival, startCall } from "./in-page.js";
import { inert } from "./text.js";

/** @typedef {import("@playwright/test").Frame} Frame */
/** @typedef {import("@playwright/test").Page} Page */
/** @typedef {import("./frames.js").FindOptions & { submit?: boolean }} CallOptions `submit` clicks a form's button. */
/** @typedef {import("@playwright/test").JSHandle<Awaited<ReturnType<typeof startCall>>>} RunningCall */

const DEFAULT_TIMEOUT_MS = 10_000;
/** Chromium answers for a form as it is submitted, a moment before the next page is asked for. */
const FORM_NAVIGATION_MS = 1000;

/**
 * @param {Page} page
 * @param {string} name
 * @param {object} input
 * @param {CallOptions} options
 * @returns {Promise<any>}
 */
export async function callTool(page, name, input, { frame: wanted, submit = false, timeout = DEFAULT_TIMEOUT_MS }) {
  const frame = await frameOf(page, name, wanted, timeout);
  const navigation = watchNavigation(frame);
  const starting = frame.evaluateHandle(startCall, { name, json: JSON.stringify(input) });
  let waitsForPerson = false;

  async function reply() {
    const call = await starting.catch((error) => {
      throw new Error(`${name} could not be called: ${inert(error.message)}`);
    });
    let ending;
    try {
      waitsForPerson = await call.evaluate((call) => call.waitsForPerson);
      if (submit && waitsForPerson) await clickSubmit(call, timeout);
      ending = await call.evaluate((call) => call.ending);
    } catch (error) {
      if (page.isClosed() || frame.isDetached()) throw new Error(`The frame of ${name} closed before it replied.`);
      if (!/context was destroyed|navigat|context with specified id/i.test(String(error))) throw error;
      return arrival(frame, name);
    }
    call.dispose().catch(() => {});
    if (ending.error !== undefined) throw new Error(`${name} failed: ${inert(ending.error)}`);
    if (typeof ending.text === "string") return readReply(readReply(ending.text));
    if ((await within(FORM_NAVIGATION_MS, navigation.requested)) === EXPIRED) return null;
    return (await navigation.committed) ? arrival(frame, name) : null;
  }

  try {
    const output = await within(checkedTimeout(timeout), reply());
    if (output !== EXPIRED) return output;
  } finally {
    navigation.stop();
  }
  starting.then((call) => call.evaluate((call) => call.canceller.abort())).catch(() => {});
  const hint = waitsForPerson && !submit ? " Its form waits for a person: pass { submit: true }, or submit it." : "";
  throw new Error(`${name} gave no reply within ${timeout} ms, and was cancelled.${hint}`);
}

/**
 * Waits for the tool. Where several frames have it, the main frame's wins.
 * @param {Page} page
 * @param {string} name
 * @param {CallOptions["frame"]} wanted
 * @param {number} timeout
 */
async function frameOf(page, name, wanted, timeout) {
  const listing = await listUntil(page, timeout, (listing, isQuiet) => {
    const [first] = offersOf(listing, name, wanted);
    // A child's tool may only be the first to arrive.
    return first && (isQuiet || Boolean(wanted) || first.frame === page.mainFrame());
  });
  const frames = offersOf(listing, name, wanted).map(({ frame }) => frame);
  if (frames.length === 0) {
    const where = wanted ? " in that frame" : "";
    throw new Error(`No tool ${name} appeared${where} within ${timeout} ms. The page has ${namesIn(listing)}.`);
  }
  if (frames.length > 1 && frames[0] !== page.mainFrame()) {
    throw new Error(`Several frames have ${name}: ${frames.map(addressOf).join(", ")}. Choose one with { frame }.`);
  }
  return frames[0];
}

/**
 * @param {RunningCall} call
 * @param {number} timeout
 */
async function clickSubmit(call, timeout) {
  // The browser may refuse the input, and then never fills the form.
  const isFilled = await call.evaluate((call) => Promise.race([call.activated, call.ending.then(() => false)]));
  if (!isFilled) return;
  const button = await call.getProperty("submitter");
  await button.asElement()?.click({ timeout });
}

/**
 * `committed` is false for a request that leaves the document in place, as one answered with 204 does.
 * @param {Frame} frame
 */
function watchNavigation(frame) {
  const page = frame.page();
  const stopper = new AbortController();
  const isOwn = (/** @type {import("@playwright/test").Request} */ request) =>
    request.isNavigationRequest() && request.frame() === frame;
  /** @type {(event: any, matches: (subject: any) => boolean) => Promise<void>} */
  const next = (event, matches) =>
    new Promise((resolve) => {
      const listener = (/** @type {unknown} */ subject) => void (matches(subject) && resolve());
      page.on(event, listener);
      stopper.signal.addEventListener("abort", () => page.off(event, listener));
    });
  const moved = next("framenavigated", (navigated) => navigated === frame);
  const dropped = next("requestfailed", (request) => isOwn(request) && /ABORTED/.test(request.failure()?.errorText));
  return {
    requested: Promise.race([next("request", isOwn), moved]),
    committed: Promise.race([moved.then(() => true), dropped.then(() => false)]),
    stop: () => stopper.abort(),
  };
}

/**
 * The reply of a call whose document went away.
 * @param {Frame} frame
 * @param {string} name
 */
async function arrival(frame, name) {
  await frame.waitForFunction(() => document.readyState !== "loading");
  const { hasLoaded, status, blocks } = await frame.evaluate(readArrival);
  if (!hasLoaded) throw new Error(`${name} went to a page that did not load.`);
  if (status >= 400) throw new Error(`${name} went to ${addressOf(frame)}, which answered with HTTP ${status}.`);
  return blocks.map(readReply).filter((block) => typeof block !== "string");
}

/**
 * JSON text as its value. The specification quotes a returned string and Chromium 156 does not, so a reply is read twice.
 * @param {unknown} reply
 * @returns {unknown}
 */
function readReply(reply) {
  if (typeof reply !== "string") return reply;
  try {
    const value = JSON.parse(reply);
    // Such as "1.10", or an id that is too long for a double.
    const isAltered = typeof value === "number" && String(value) !== reply;
    return isAltered ? reply : value;
  } catch {
    return reply;
  }
}
