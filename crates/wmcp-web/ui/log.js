// The log of calls, the latest first.

import { post } from "./api.js";
import { attempt, badge, byId, download, element, resultPairs, values, visible } from "./dom.js";
import { edit } from "./tools.js";

const MAKERS = /** @type {Record<string, string>} */ ({ person: "you", model: "the model", page: "the page" });
const CLAIMS = /** @type {Record<string, string>} */ ({ success: "good", refusal: "bad", unclear: "doubt" });

/** By the id of its entry. @type {Map<number, { tool: string, frame?: string, row: HTMLDetailsElement }>} */
const calls = new Map();

export const loggedCalls = () => [...calls.values()];

/** @param {any} entry */
function rowOf({ id, by, tool, input, frame, result }) {
  const status = result?.status ?? "running";
  const isUnderWay = status === "running" || status === "awaiting_user";
  const button = (/** @type {string} */ name, /** @type {() => unknown} */ work) =>
    element("button", { className: name.toLowerCase(), onclick: attempt(work) }, name);
  const summary = element(
    "summary",
    {},
    element("b", {}, tool),
    badge(isUnderWay ? "warning" : ["completed", "navigated"].includes(status) ? "plain" : "bad", status),
    !isUnderWay && badge(CLAIMS[result.claim], result.claim),
    element("span", { className: "soft" }, `by ${MAKERS[by]}${frame ? ` in ${frame}` : ""}`),
    element("code", { className: "soft" }, visible(input)),
  );
  const actions = element(
    "div",
    { className: "row" },
    isUnderWay && button("Cancel", () => post("cancel", { id })),
    button("Edit", () => edit({ tool, input, frame })),
    button("Rerun", () => post("call", { step: { tool, input, frame } })),
  );
  const details = isUnderWay
    ? values([
        ["input", input],
        ["waiting", result?.error],
      ])
    : values([["input", input], ...resultPairs(result)]);
  return element("details", { className: "entry" }, summary, details, actions);
}

function filter() {
  const text = byId("filter").value.trim().toLowerCase();
  for (const { row } of calls.values()) row.hidden = !row.textContent.toLowerCase().includes(text);
}

/**
 * @param {any[]} changed
 * @param {boolean} isNewPage
 */
export function showCalls(changed, isNewPage) {
  if (isNewPage) {
    calls.clear();
    byId("calls").replaceChildren();
  }
  if (isNewPage || changed.length) byId("saved").replaceChildren();
  for (const entry of changed) {
    const [row, old] = [rowOf(entry), calls.get(entry.id)?.row];
    row.open = old?.open ?? true;
    if (old) old.replaceWith(row);
    else {
      calls.get(entry.id - 1)?.row.removeAttribute("open");
      byId("calls").prepend(row);
    }
    calls.set(entry.id, { tool: entry.tool, frame: entry.frame, row });
  }
  byId("no-calls").hidden = calls.size > 0;
  byId("save-test").disabled = calls.size === 0;
  if (changed.length) filter();
}

byId("filter").oninput = filter;
byId("save-test").onclick = attempt(async () => {
  byId("saved").replaceChildren(element("p", { className: "soft" }, "Running the test on a clean page…"));
  const { name, text, problem } = await post("try_scenario", {}).finally(() => byId("saved").replaceChildren());
  const save = () => download(name, text);
  const notice = problem
    ? element("p", { className: "notice warning" }, `${problem} `, element("button", { onclick: save }, "Save anyway"))
    : element("p", { className: "notice good" }, `It passes, and is saved as ${name}.`);
  byId("saved").replaceChildren(notice);
  if (!problem) save();
});
