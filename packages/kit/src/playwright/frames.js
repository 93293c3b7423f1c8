// Lists the tools of all frames of a page, and waits for them.

import { setTimeout as sleep } from "node:timers/promises";

import { checkedTimeout, EXPIRED, within } from "./deadline.js";
import { readTools } from "./in-page.js";
import { inert } from "./text.js";

/** @typedef {import("@playwright/test").Frame} Frame */
/** @typedef {import("@playwright/test").Page} Page */

/**
 * @typedef {object} PageTool
 * @property {string} name
 * @property {string} [title]
 * @property {string} description
 * @property {Record<string, any>} [inputSchema]
 * @property {Record<string, any>} [outputSchema]
 * @property {Record<string, boolean | undefined>} annotations
 * @property {"imperative" | "declarative"} kind A form is `declarative`.
 * @property {string} frame The URL of its document.
 */

/**
 * @typedef {object} Listing
 * @property {{ tool: PageTool, frame: Frame }[]} offers The main frame's come first.
 * @property {string} [delay] Why it may be incomplete: a document is loading, has asked for time, or did not answer.
 * @property {string} [obstacle] Why the main frame can have no tools.
 */

/** @typedef {Partial<{ frame: string | Frame, timeout: number }>} FindOptions `frame` may be part of a URL. */

const POLL_MS = 50;
const ANSWER_MS = 2000;
/** As long as `wmcp list` waits for more tools. */
const QUIET_MS = 350;

/** @type {Map<string, string>} */
const OBSTACLES = new Map([
  ["feature-off", "this browser has no document.modelContext. It takes Chromium 156 or later, with WebMCP on"],
  ["insecure-page", "it is not a secure context. Go to a page on https or loopback first"],
]);

/**
 * Lists until `isEnough`, or else gives the last listing. `isQuiet` says that the tools have stopped changing.
 * @param {Page} page
 * @param {number} timeout
 * @param {(listing: Listing, isQuiet: boolean) => boolean} isEnough
 */
export async function listUntil(page, timeout, isEnough) {
  const deadline = Date.now() + checkedTimeout(timeout);
  let known = "";
  let changedAt = 0;
  for (;;) {
    const listing = await list(page);
    const current = JSON.stringify(listing.offers.map(({ tool }) => tool));
    if (current !== known || listing.delay) changedAt = Date.now();
    known = current;
    if (isEnough(listing, Date.now() - changedAt >= QUIET_MS)) return listing;
    if (Date.now() >= deadline) {
      if (!listing.obstacle || listing.offers.length > 0) return listing;
      const cause = OBSTACLES.get(listing.obstacle) ?? listing.obstacle;
      throw new Error(inert(`${addressOf(page)} can have no WebMCP tools: ${cause}.`));
    }
    await sleep(POLL_MS);
  }
}

/**
 * @param {Page} page
 * @param {number} timeout
 */
export async function settledTools(page, timeout) {
  const listing = await listUntil(page, timeout, ({ offers }, isQuiet) => isQuiet && offers.length > 0);
  if (listing.delay) throw new Error(`After ${timeout} ms the page has ${namesIn(listing)}.`);
  return listing.offers.map(({ tool }) => tool);
}

/**
 * @param {Listing} listing
 * @param {string} name
 * @param {FindOptions["frame"]} [wanted]
 * @returns {Listing["offers"]}
 */
export function offersOf(listing, name, wanted = "") {
  const isWanted = (/** @type {Frame} */ frame) =>
    typeof wanted === "string" ? frame.url().includes(wanted) : frame === wanted;
  return listing.offers.filter(({ tool, frame }) => tool.name === name && isWanted(frame));
}

/** @param {Listing} listing */
export function namesIn(listing) {
  const names = inert(listing.offers.map(({ tool }) => tool.name).join(", ")) || "no tools";
  return listing.delay ? `${names}, but ${listing.delay}` : names;
}

/**
 * Without the query and the fragment, which may hold a token.
 * @param {Page | Frame} place
 */
export function addressOf(place) {
  return inert(
    place
      .url()
      .replace(/[?#].*/, "")
      .replace(/\/\/[^/]*@/, "//"),
  );
}

/**
 * @param {Page} page
 * @returns {Promise<Listing>}
 */
async function list(page) {
  if (page.isClosed()) throw new Error("The page is closed, so it has no tools.");
  // A lazy frame has no address and no document until it is scrolled to.
  const children = page.frames().filter((frame) => frame.parentFrame() && frame.url());
  const listings = await Promise.all([page.mainFrame(), ...children].map(listFrame));
  return {
    offers: listings.flatMap(({ offers }) => offers),
    delay: listings.find(({ delay }) => delay)?.delay,
    obstacle: listings[0].obstacle,
  };
}

/**
 * @param {Frame} frame
 * @returns {Promise<Listing>}
 */
async function listFrame(frame) {
  // A frame that navigates or goes away fails to answer, and is asked again with the next listing.
  const answer = await within(ANSWER_MS, frame.evaluate(readTools)).catch((error) => String(error));
  if (answer === EXPIRED) return { offers: [], delay: `${addressOf(frame)} does not answer` };
  if (typeof answer === "string") return { offers: [], delay: `${addressOf(frame)} cannot be read: ${inert(answer)}` };
  /** @type {PageTool[]} */
  const tools = JSON.parse(answer.json);
  const delay = answer.isBusy && !answer.obstacle ? `${addressOf(frame)} is still loading` : undefined;
  return { offers: tools.map((tool) => ({ tool, frame })), delay, obstacle: answer.obstacle };
}
