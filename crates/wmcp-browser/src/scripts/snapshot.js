// Describes what the document shows, as facts that do not depend on positions.

/**
 * Path, aspect, value, node, index among the elements of that path, and flags. The aspect is empty
 * for text, `@name` for an attribute, `.value` and `.options` for a control, and `.pixels` for a canvas.
 * @typedef {[string, string, string, number, number, number]} Fact
 */

const ANNOUNCED = 1;
const TOOL_FORM_CONTROL = 2;
const MAX_ELEMENTS = 30000;
const MAX_TEXT = 20_000;
const MAX_ATTRIBUTE = 400;
const CANVAS_SAMPLE = 256;
const UNRENDERED = /^(head|script|style|template|noscript|link|meta|option|optgroup|br)$/;
const ANNOUNCING_ROLE = /^(alert|alertdialog|dialog|log|status|marquee|timer|tooltip)$/;
const ANNOUNCING_WORD =
  /^(toasts?|toaster|toastify|snackbars?|snack|notifications?|notif|notice|flash|alerts?|announcer|announcements?|logs?|activity|console|feedback|errors?|modal|dialog)$/;
const ANNOUNCING_NAME = /^(status|message|msg|(status|success|result|form)[-_]?(bar|line|text|message|msg))$/i;
/** Utility and state classes, such as `text-error` or `modal-open`, say nothing of an element's job. */
const STYLING_CLASS = /^(text|bg|border|ring|fill|stroke|has|is|with|no|btn)-|-(open|trigger|btn|button)$|:/;
const GENERATED_ID = /[:«]|^_r_|^(mui|radix|headlessui|react-aria|ember|mat-[a-z-]+|cdk-[a-z-]+)-?\d/;
const IGNORED_ATTRIBUTE = /^(_ng|ng-reflect|data-v-|data-react|nonce$|on[a-z]+$)/;
const ID_REFERENCE = /^(id|for|aria-(controls|labelledby|describedby|owns|activedescendant))$/;

/** @param {ArrayLike<number>} units */
function checksum(units) {
  let sum = 2166136261;
  for (let index = 0; index < units.length; index++) sum = Math.imul(sum ^ units[index], 16777619);
  return (sum >>> 0).toString(16);
}

/**
 * The checksum shows a change in the part that is left out.
 * @param {string} text
 */
function shorten(text, limit = MAX_TEXT) {
  return text.length <= limit ? text : `${text.slice(0, limit)}… #${checksum(new TextEncoder().encode(text))}`;
}

/** @param {ArrayBuffer | ArrayBufferView} data */
function describeBytes(data) {
  const bytes = ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
  return `${bytes.length} bytes #${checksum(bytes)}`;
}

/**
 * Reads an attribute even of a form, whose controls shadow its members by name.
 * @param {Element} element
 * @param {string} name
 */
function attribute(element, name) {
  return Element.prototype.getAttribute.call(element, name) ?? "";
}

/** @param {Element} element */
function isVisible(element) {
  return element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
}

/** Toasts that nothing but their look gives away. @type {WeakSet<Element>} */
const floatingNotes = new WeakSet();

/** Whether an element of each tag, id and class announces. @type {Map<string, boolean>} */
const announcingNames = new Map();

/** Notes the short texts that the observed call has put over the page. */
function findFloatingNotes() {
  const floats = (/** @type {Element | null} */ element) =>
    element !== null && getComputedStyle(element).position === "fixed" && element.clientHeight < innerHeight / 3;
  for (const node of [...ownMarks.added].slice(0, 200).filter((added) => added.isConnected)) {
    const isNote =
      /^\D*\p{L}[^]{0,200}$/u.test(node.textContent ?? "") && !node.matches("li, tr, :has(input, select, li)");
    const inStack = floats(node.parentElement) && !node.parentElement?.matches("header, nav, footer");
    if (isNote && (floats(node) || inStack)) floatingNotes.add(node);
  }
}

/** @param {Element} element */
function announces(element) {
  if (/^(html|body|main)$/.test(element.localName)) return false;
  if (floatingNotes.has(element)) return true;
  if (element.localName === "dialog" || ANNOUNCING_ROLE.test(attribute(element, "role"))) return true;
  if (/^(polite|assertive)$/.test(attribute(element, "aria-live"))) return true;
  const [id, classes] = [attribute(element, "id"), attribute(element, "class")];
  const key = `${element.localName}#${id}.${classes}`;
  if (announcingNames.size > MAX_ELEMENTS) announcingNames.clear();
  if (!announcingNames.has(key)) announcingNames.set(key, namesAnnouncer(element.localName, id, classes));
  return announcingNames.get(key) === true;
}

/** @type {(tag: string, id: string, classes: string) => boolean} */
function namesAnnouncer(tag, id, classes) {
  const names = [id, ...classes.split(/\s+/).filter((name) => !STYLING_CLASS.test(name))];
  if (tag.includes("-")) names.push(tag);
  const wordsOf = (/** @type {string} */ name) =>
    name
      .replace(/([a-z])([A-Z])/g, "$1-$2")
      .toLowerCase()
      .split(/[-_]+/);
  return names.some((name) => ANNOUNCING_NAME.test(name) || wordsOf(name).some((word) => ANNOUNCING_WORD.test(word)));
}

/**
 * @param {Element} element
 * @returns {string | null} Null unless the element is a form control.
 */
function controlValue(element) {
  if (element instanceof HTMLSelectElement)
    return [...element.selectedOptions].map((option) => option.value).join(", ");
  if (element instanceof HTMLTextAreaElement) return element.value;
  if (!(element instanceof HTMLInputElement)) return null;
  if (element.type === "checkbox" || element.type === "radio") return element.checked ? `${element.value} checked` : "";
  return element.type === "password" ? "•".repeat(element.value.length) : element.value;
}

/** @param {HTMLCanvasElement} canvas */
function canvasChecksum(canvas) {
  const [width, height] = [Math.min(canvas.width, CANVAS_SAMPLE), Math.min(canvas.height, CANVAS_SAMPLE)];
  try {
    const copy = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    if (!copy) return "";
    copy.imageSmoothingQuality = "high";
    copy.drawImage(canvas, 0, 0, width, height);
    return checksum(new Uint32Array(copy.getImageData(0, 0, width, height).data.buffer));
  } catch {
    // Empty, or tainted by another origin's image.
    return "";
  }
}

/**
 * @param {Element} element
 * @param {Node[]} children
 * @returns {[string, string][]} Aspects and their values.
 */
function aspectsOf(element, children) {
  const text = children.map((node) => (node instanceof Text ? node.data : " ")).join("");
  /** @type {[string, string][]} */
  const aspects = [["", text.replace(/\s+/g, " ").trim() || `<${element.localName}>`]];
  for (const { name, value } of element.attributes) {
    const blank = value.trim() === "" && (name === "class" || name === "style");
    if (blank || IGNORED_ATTRIBUTE.test(name) || (ID_REFERENCE.test(name) && GENERATED_ID.test(value))) continue;
    if (name === "value" && attribute(element, "type") === "password") continue;
    aspects.push([`@${name}`, name === "class" ? value.trim().split(/\s+/).sort().join(" ") : value]);
  }
  const value = controlValue(element);
  if (value) aspects.push([".value", value]);
  const options = element instanceof HTMLInputElement ? element.list?.options : Reflect.get(element, "options");
  for (const option of options instanceof HTMLCollection ? options : []) {
    aspects.push([".options", option.textContent?.trim() || attribute(option, "value")]);
  }
  const isBlank = skipsDrawing && gpuCanvases.has(element);
  if (element instanceof HTMLCanvasElement && !isBlank) aspects.push([".pixels", canvasChecksum(element)]);
  return aspects;
}

/**
 * A path starts again at each stable id. Classes are left out, or one toggle would move a whole subtree.
 * @param {Element} element
 * @param {string} parentPath
 */
function pathOf(element, parentPath) {
  const id = attribute(element, "id");
  if (id && !GENERATED_ID.test(id) && !/\d{2}|[-_]\d/.test(id)) return `#${id}`;
  const name = /^(input|select|textarea)$/.test(element.localName) && attribute(element, "name");
  const step = name ? `${element.localName}[name=${name}]` : element.localName;
  return parentPath && element.localName !== "body" ? `${parentPath} > ${step}` : step;
}

/** @param {string[]} ignored Selectors of elements to leave out. */
function describeDocument(ignored) {
  findFloatingNotes();
  /** @type {Fact[]} */
  const facts = [["title", "", shorten(document.title), 0, 0, 0]];
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @type {[Element, string, number][]} */
  const waiting = document.documentElement ? [[document.documentElement, "", 0]] : [];
  let seen = 0;
  for (let next = waiting.pop(); next && seen < MAX_ELEMENTS; next = waiting.pop()) {
    const [element, parentPath, inherited] = next;
    if (UNRENDERED.test(element.localName) || ignored.some((selector) => element.matches(selector))) continue;
    const visible = isVisible(element);
    const style = visible ? null : getComputedStyle(element);
    if (style && (style.display === "none" || style.opacity === "0")) continue;
    const path = pathOf(element, parentPath);
    const flags = inherited | (announces(element) ? ANNOUNCED : 0);
    const children = [...(shadowOf(element)?.childNodes ?? []), ...element.childNodes];
    if (visible || (style?.display === "contents" && style.visibility === "visible")) {
      const index = counts.get(path) ?? 0;
      counts.set(path, index + 1);
      seen += 1;
      for (const [aspect, value] of aspectsOf(element, children)) {
        const filled = aspect === ".value" && element.closest("form[toolname]") ? TOOL_FORM_CONTROL : 0;
        const kept = shorten(value, aspect.startsWith("@") ? MAX_ATTRIBUTE : MAX_TEXT);
        facts.push([path, aspect, kept, nodeId(element), index, flags | filled]);
      }
    }
    for (const child of children.reverse()) {
      if (child instanceof Element) waiting.push([child, path, flags]);
    }
  }
  return { facts, truncated: seen >= MAX_ELEMENTS };
}

/** The text that the observed call wrote into elements that nobody can see, toasts aside. */
function hiddenWrites() {
  /** @type {(element: Element | null) => boolean} */
  const inAnnouncer = (element) => element !== null && (announces(element) || inAnnouncer(element.parentElement));
  const written = [...ownMarks.touched].filter((node) => node instanceof Element).filter((node) => node.isConnected);
  return written
    .filter((element) => ownMarks.aspects.has(`${nodeId(element)}|`) && !UNRENDERED.test(element.localName))
    .filter((element) => !element.checkVisibility() && !element.closest("head") && !inAnnouncer(element))
    .slice(0, 50)
    .map((element) => shorten(element.textContent ?? ""));
}
