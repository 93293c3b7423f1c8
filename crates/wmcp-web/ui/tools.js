// The list of tools, and the call that is being written.

import { post } from "./api.js";
import { attempt, badge, byId, element, showPanel, visible, whenChanged } from "./dom.js";
import { fieldsOf } from "./form.js";

/** @typedef {{ tool: string, input: Record<string, unknown>, frame?: string }} Step */

const HINTS = {
  readOnlyHint: "read-only",
  consequentialHint: "consequential",
  untrustedContentHint: "untrusted content",
};

/** @type {any[]} */
let tools = [];
/** @type {any} */
let chosen;
let fields = fieldsOf(null);

/** @returns {Record<string, unknown>} */
function writtenInput() {
  try {
    return JSON.parse(byId("input").value);
  } catch (error) {
    throw new Error(`The input is not valid JSON: ${error}`);
  }
}

/** @returns {Step} */
export function currentStep() {
  const isShared = tools.filter((tool) => tool.name === chosen.name).length > 1;
  return { tool: chosen.name, input: writtenInput(), frame: isShared ? chosen.frame : undefined };
}

/** @param {Record<string, unknown>} input */
function write(input) {
  byId("input").value = JSON.stringify(input);
  byId("input").dispatchEvent(new Event("input", { bubbles: true }));
}

/** @param {any} tool */
function choose(tool) {
  const isSame = JSON.stringify(tool) === JSON.stringify(chosen);
  const keepsInput = tool?.name === chosen?.name;
  chosen = tool;
  byId("tool").hidden = !tool;
  [...byId("tool-list").children].forEach((button, index) => (button.ariaPressed = String(tools[index] === tool)));
  if (!tool || isSame) return;
  const hints = Object.entries(HINTS).filter(([hint]) => tool.annotations[hint]);
  const labels = [...hints.map(([, label]) => label), ...(tool.kind === "declarative" ? ["form"] : [])];
  byId("about").replaceChildren(`${visible(tool.description)} `, ...labels.map((label) => badge("note", label)));
  fields = fieldsOf(tool.inputSchema);
  byId("fields").replaceChildren(...[...fields.values()].map(({ label }) => label));
  if (keepsInput) showInputInFields();
  else write({});
}

function showInputInFields() {
  try {
    const input = new Map(Object.entries(writtenInput()));
    for (const [name, { control, write }] of fields) if (control !== document.activeElement) write(input.get(name));
  } catch {
    // JSON that is being typed is often incomplete.
  }
}

/** @param {Step} step */
export function edit({ tool: name, input, frame }) {
  const tool = tools.find((one) => one.name === name && (!frame || one.frame === frame));
  if (!tool) throw new Error(`The page has no tool ${name} now.`);
  choose(tool);
  write(input);
  showPanel("tools");
  byId("input").focus();
}

const showList = whenChanged((/** @type {any[]} */ listed) => {
  tools = listed;
  const button = (/** @type {any} */ tool) =>
    element("button", { onclick: () => choose(tool) }, `${tool.name} `, badge("plain", "0"));
  byId("tool-list").replaceChildren(...tools.map(button));
  choose(tools.find((tool) => tool.name === chosen?.name) ?? tools[0]);
});

const showDiagnosis = whenChanged((/** @type {any[]} */ causes) => {
  const notice = (/** @type {any} */ { message, remedy, fix }) =>
    element("p", { className: "notice warning" }, `${message}. ${remedy ?? fix}`);
  byId("diagnosis").replaceChildren(...causes.map(notice));
});

/**
 * @param {any} page
 * @param {(tool: string) => number} countCalls
 */
export function showTools(page, countCalls) {
  showList(page?.tools ?? []);
  showDiagnosis(page ? [...(page.tools.length ? [] : page.diagnosis), ...page.findings] : []);
  byId("tool-list")
    .querySelectorAll(".badge")
    .forEach((counter, index) => {
      const count = String(countCalls(tools[index].name));
      if (counter.textContent !== count) Object.assign(counter, { textContent: count, title: `${count} calls` });
    });
}

byId("fields").oninput = () => write(Object.fromEntries([...fields].map(([name, field]) => [name, field.read()])));
byId("input").oninput = showInputInFields;
byId("call").onsubmit = attempt(() => post("call", { step: currentStep() }));
