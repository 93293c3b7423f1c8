// The list of tools, and the call that is being written.

import { post } from "./api.js";
import { attempt, badge, byId, element, showPanel, visible, whenChanged } from "./dom.js";
import { fieldsOf, parseExactly } from "./form.js";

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
    return parseExactly(byId("input").value);
  } catch (error) {
    throw new Error(`The input is not valid JSON: ${error}`);
  }
}

/**
 * Its frame, if other frames have a tool of its name.
 * @param {any} tool
 * @returns {string | undefined}
 */
const frameOf = (tool) => (tools.filter(({ name }) => name === tool.name).length > 1 ? tool.frame : undefined);

/**
 * A call in the log names its frame as a test does. The main frame's tools come first.
 * @param {{ tool: string, frame?: string }} call
 */
const toolOf = ({ tool, frame }) =>
  tools.find((one) => one.name === tool && (!frame || frame === "main" || one.frame.endsWith(frame)));

/** @returns {Step} */
export const currentStep = () => ({ tool: chosen.name, input: writtenInput(), frame: frameOf(chosen) });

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
  if (!isSame) byId("tool").dispatchEvent(new Event("choice"));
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
export function edit(step) {
  const tool = toolOf(step);
  if (!tool) throw new Error(`The page has no tool ${step.tool} now.`);
  choose(tool);
  write(step.input);
  showPanel("tools");
  byId("input").focus();
}

const showList = whenChanged((/** @type {any[]} */ listed) => {
  tools = listed;
  const button = (/** @type {any} */ tool) =>
    element(
      "button",
      { onclick: () => choose(tool) },
      `${tool.name} `,
      frameOf(tool) && element("span", { className: "soft" }, `in ${tool.frame} `),
      badge("plain", "0"),
    );
  byId("tool-list").replaceChildren(...tools.map(button));
  const namesakes = tools.filter((tool) => tool.name === chosen?.name);
  choose(namesakes.find((tool) => tool.frame === chosen.frame) ?? namesakes[0] ?? tools[0]);
});

const showDiagnosis = whenChanged((/** @type {any[]} */ causes) => {
  const notice = (/** @type {any} */ { message, remedy, fix }) =>
    element("p", { className: "notice warning" }, `${message}. ${remedy ?? fix}`);
  byId("diagnosis").replaceChildren(...causes.map(notice));
});

/**
 * @param {any} page
 * @param {{ tool: string, frame?: string }[]} calls
 */
export function showTools(page, calls) {
  showList(page?.tools ?? []);
  showDiagnosis(page ? [...(page.tools.length ? [] : page.diagnosis), ...page.findings] : []);
  byId("tool-list")
    .querySelectorAll(".badge")
    .forEach((counter, index) => {
      const count = String(calls.filter((call) => toolOf(call) === tools[index]).length);
      if (counter.textContent !== count) Object.assign(counter, { textContent: count, title: `${count} calls` });
    });
}

// The other values may be ones that no field can hold, such as a wrong type or a key that the schema lacks.
byId("fields").oninput = attempt(({ target }) => {
  const [name, field] = [...fields].find(([, { control }]) => control === target) ?? [];
  if (name !== undefined) write({ ...writtenInput(), [name]: field?.read() });
});
byId("input").oninput = showInputInFields;
byId("call").onsubmit = attempt(() => post("call", { step: currentStep() }));
