// What wmcp asks of one element before it acts on it as a person would.

/** These take no typed text. */
const PICKED_INPUT = /^(date|time|datetime-local|month|week|color|range)$/;

/**
 * A text node stands for its element.
 * @param {Node} node
 */
function elementOf(node) {
  const element = node instanceof Document ? node.documentElement : node instanceof Element ? node : node.parentElement;
  if (!element?.isConnected) throw new Error("it is no longer in the page");
  return element;
}

/**
 * Scrolls it into view, and gives a point of its frame's viewport at which a click would reach it.
 * @param {Node} node
 */
function reach(node) {
  const element = elementOf(node);
  const root = /** @type {Document} */ (element.getRootNode());
  const reaches = (/** @type {number[]} */ [x, y]) => {
    const hit = root.elementFromPoint(x, y);
    return element.contains(hit) || hit?.closest("label")?.control === element;
  };
  const centres = () => [...element.getClientRects()].map((box) => [box.x + box.width / 2, box.y + box.height / 2]);
  // A frame cannot tell whether it is in view itself.
  if (window !== top || !centres().some(reaches))
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  const point = centres().find(reaches);
  if (point) return point;
  const cover = centres().map(([x, y]) => root.elementFromPoint(x, y))[0];
  throw new Error(
    cover ? `it is covered by <${cover.localName}${cover.id ? ` id="${cover.id}"` : ""}>` : "it is not visible",
  );
}

/** @param {Node} node */
function boxOf(node) {
  const element = elementOf(node);
  element.scrollIntoView({ block: "nearest", behavior: "instant" });
  const { x, y, width, height } = element.getBoundingClientRect();
  if (width * height === 0) throw new Error("it is not visible");
  return [x, y, width, height];
}

/**
 * Where the document of an iframe begins, in the viewport of the frame around it.
 * @param {Element} frame
 */
function frameCorner(frame) {
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  return [
    box.x + frame.clientLeft + parseFloat(style.paddingLeft),
    box.y + frame.clientTop + parseFloat(style.paddingTop),
  ];
}

/**
 * Sets a control that takes no typing, or selects the text of one that does.
 * @param {Node} node
 * @param {string} value
 * @returns {"done" | "click" | "type"} What is left to do.
 */
function prepareFill(node, value) {
  const element = /** @type {HTMLElement} */ (elementOf(node));
  const announce = () =>
    ["input", "change"].forEach((type) => element.dispatchEvent(new Event(type, { bubbles: true })));
  if (element.matches(":disabled, [readonly]")) throw new Error("it is disabled or read-only");
  if (isFileInput(element)) throw new Error("it takes files, not text");
  if (element instanceof HTMLSelectElement) {
    const options = [...element.options].filter((option) => !option.disabled);
    const chosen = options.find((option) => option.label === value) ?? options.find((option) => option.value === value);
    if (!chosen) throw new Error(`its options are ${options.map((option) => option.label).join(", ")}`);
    chosen.selected = true;
    return (announce(), "done");
  }
  if (element.matches('[type="checkbox"], [type="radio"], [aria-checked]')) {
    if (value !== "true" && value !== "false") throw new Error('it takes "true" or "false"');
    return String(element.matches(':checked, [aria-checked="true"]')) === value ? "done" : "click";
  }
  if (element instanceof HTMLInputElement && PICKED_INPUT.test(element.type)) {
    // The prototype's setter goes past React's, which would swallow the event.
    Reflect.set(HTMLInputElement.prototype, "value", value, element);
    if (value && !element.value) throw new Error(`that is no valid ${element.type}`);
    return (announce(), "done");
  }
  element.focus();
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
  else if (element.isContentEditable) getSelection()?.selectAllChildren(element);
  else throw new Error("it is no field");
  return "type";
}

/** @param {Node} node */
function isFileInput(node) {
  return node instanceof HTMLInputElement && node.type === "file";
}

/**
 * @param {string[]} texts
 * @param {boolean} onlyVisible
 */
function findText(texts, onlyVisible) {
  const roots = [document.body, ...descendants(document).flatMap((host) => [...(shadowOf(host)?.children ?? [])])];
  const shown = (/** @type {Element | null} */ root) => (root instanceof HTMLElement ? root.innerText : "");
  const labels = onlyVisible ? [] : [...document.querySelectorAll("[aria-label]")].map((one) => one.ariaLabel);
  const all = [...roots.map(shown), ...labels].join(" ").replace(/\s+/g, " ").toLowerCase();
  return texts.find((text) => all.includes(text.replace(/\s+/g, " ").toLowerCase()));
}

/**
 * Moves a client-side router to an address that its server does not answer.
 * @param {string} url
 */
function route(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
