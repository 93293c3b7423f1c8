// Building blocks of the page. Whatever a site says becomes a text node, never markup.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * Controls and direction marks are spelled out, so that they cannot hide or reorder text.
 * @param {unknown} value
 */
export function visible(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
  const spelled = (/** @type {string} */ mark) => `\\u${mark.codePointAt(0)?.toString(16).padStart(4, "0")}`;
  return (text.length > 20_000 ? `${text.slice(0, 20_000)}…` : text).replace(
    /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}]/gu,
    spelled,
  );
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(string | Node | false | null | undefined)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) made.append(typeof child === "string" ? visible(child) : child);
  return made;
}

/**
 * @param {string} tone
 * @param {string} text
 */
export const badge = (tone, text) => element("span", { className: `badge ${tone}` }, text);

/** @param {[string, unknown][]} pairs Those with no value are left out. */
export function values(pairs) {
  const rows = pairs.filter(([, value]) => value !== undefined && value !== "");
  const cells = rows.flatMap(([label, value]) => [
    element("dt", {}, label),
    element("dd", {}, element("pre", {}, visible(value))),
  ]);
  return element("dl", { className: "values" }, ...cells);
}

/**
 * What a call said and what it changed.
 * @param {any} result
 * @returns {[string, unknown][]}
 */
export function resultPairs({ output, error, state = [], effects, unobserved = [], pageErrors = [] }) {
  const side = (/** @type {unknown} */ value) => (value === null ? "nothing" : JSON.stringify(value));
  const change = (/** @type {any} */ { source, tier, where, before, after }) =>
    `${source ?? tier} ${where}: ${side(before)} → ${side(after)}`;
  return [
    error ? ["error", error] : ["output", output],
    ["state", state.map(change).join("\n")],
    [
      "changed",
      effects.map(change).join("\n") || (unobserved.length || state.length ? "" : "nothing that can be seen"),
    ],
    ["caveat", unobserved.join("\n")],
    ["page", pageErrors.join("\n")],
  ];
}

/** Whether the banner tells of a lasting cause, which only its end takes away. */
let isLasting = false;

/**
 * @param {string} message Empty to take it away.
 * @param {boolean} lasts
 */
export function complain(message, lasts = false) {
  if (!message && lasts !== isLasting) return;
  isLasting = lasts && Boolean(message);
  byId("trouble").firstElementChild?.replaceChildren(visible(message));
  byId("trouble").hidden = !message;
}

/**
 * False in a browser that allows no copying.
 * @param {string} text
 */
export const copyText = (text) =>
  Promise.try(() => navigator.clipboard.writeText(text)).then(
    () => true,
    () => false,
  );

/**
 * A listener that shows what goes wrong.
 * @template {Event} Kind
 * @param {(event: Kind) => unknown} work
 */
export const attempt = (work) => async (/** @type {Kind} */ event) => {
  if (event.type === "submit") event.preventDefault();
  complain("");
  try {
    await work(event);
  } catch (error) {
    complain(error instanceof Error ? error.message : String(error));
  }
};

/**
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * A function that runs `draw` only when its data has changed, so that focus and selection survive polling.
 * @template Data
 * @param {(data: Data) => void} draw
 */
export function whenChanged(draw) {
  let drawn = "";
  return (/** @type {Data} */ data) => {
    const now = JSON.stringify(data);
    if (now !== drawn) draw(data);
    drawn = now;
  };
}

/** @param {string} name */
export function showPanel(name) {
  for (const tab of document.querySelectorAll("nav button")) {
    const panel = tab.getAttribute("data-panel") ?? "";
    tab.ariaPressed = String(panel === name);
    byId(panel).hidden = panel !== name;
  }
}
