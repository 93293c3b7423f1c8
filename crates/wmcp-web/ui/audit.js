// An audit's progress, and its findings as they arrive.

import { post, read, token } from "./api.js";
import {
  attempt,
  badge,
  byId,
  copyText,
  download,
  element,
  resultPairs,
  showPanel,
  values,
  visible,
  whenChanged,
} from "./dom.js";

const TONES = /** @type {Record<string, string>} */ ({
  error: "bad",
  warning: "warning",
  info: "note",
  passed: "good",
  failed: "bad",
  running: "note",
});
let revision = 0;
/** The audited target, unless the open page is on its site. @type {string | null} */
let unopened = null;

/**
 * @param {string} name
 * @param {(button: HTMLButtonElement) => unknown} work
 */
function button(name, work) {
  const made = element("button", { className: name.toLowerCase() }, name);
  made.onclick = attempt(() => work(made));
  return made;
}

/** @param {any} finding */
function actionsOf({ number, canReplay, replay, rule, message }) {
  const copy = button("Copy", async (own) => {
    own.textContent = (await copyText(replay ?? `${rule}: ${message}`)) ? "Copied" : "Select it to copy";
  });
  const again = button("Replay", async () => {
    if (unopened) await post("open", { target: unopened });
    await post("replay", { finding: number });
  });
  return element("div", { className: "row" }, copy, canReplay && again);
}

/** @param {any} finding */
function rowOf(finding) {
  const { severity, rule, tool, path, message, source, originalSource, evidence, fix, replay } = finding;
  const title = [tool, path].filter(Boolean).join(" ");
  const summary = element(
    "summary",
    {},
    badge(TONES[severity], severity),
    element("b", {}, rule),
    element("code", {}, title),
  );
  const cure = /** @type {string} */ (fix)
    .split("`")
    .map((part, index) => (index % 2 ? element("code", {}, part) : part));
  const calls = evidence?.calls.flatMap(resultPairs) ?? [];
  const details = values([
    ["input", evidence?.input],
    ...calls,
    ["where", originalSource ?? source ?? ""],
    ["replay", replay ?? ""],
  ]);
  return element(
    "details",
    { className: "entry" },
    summary,
    element("p", {}, message),
    details,
    element("p", { className: "soft" }, ...cure),
    actionsOf(finding),
  );
}

const showStatus = whenChanged((/** @type {any} */ { state, verdict, place, progress, cause, summary, hasReport }) => {
  const counts =
    summary &&
    `Probes: ${summary.violated} violated, ${summary.honoured} honoured, ${summary.notMeasured} not measured.`;
  const parts = [
    badge(
      state === "passed" && summary.notMeasured ? "doubt" : (TONES[state] ?? "doubt"),
      verdict?.toLowerCase() ?? state,
    ),
    visible(` ${place}. ${cause ?? counts ?? ""}`),
    element("div", { className: "soft" }, progress),
  ];
  byId("audit-status").replaceChildren(
    ...(state === "none" ? ["It calls the page's tools, in a browser of its own."] : parts),
  );
  byId("exports").hidden = !hasReport;
});

/**
 * @param {any} status
 * @param {{ number: number, target: string }} page
 */
export async function showAudit(status, page) {
  unopened = status.page === page.number || status.target === page.target ? null : status.target;
  if (status.revision !== revision) {
    // An agent may have started it.
    if (status.state === "running" && !status.summary) showPanel("audit");
    revision = status.revision;
    const heading = (/** @type {Element} */ row) => row.firstElementChild?.textContent;
    const opened = [...byId("findings").querySelectorAll("[open]")].map(heading);
    const rows = /** @type {any[]} */ ((await read("findings")).findings).map(rowOf);
    for (const row of rows) row.open = opened.includes(heading(row));
    byId("findings").replaceChildren(...rows);
  }
  showStatus(status);
}

byId("view-report").setAttribute("href", `/report.html?token=${token}`);
for (const button of byId("exports").querySelectorAll("button")) {
  button.onclick = attempt(async () =>
    download(`audit.${button.value}`, (await read("report", { format: button.value })).text),
  );
}
