// What the author of a custom tool needs to know of a page.

const MAX_GLOBALS = 200;
/** Everything that a window has before the page's scripts run. */
const builtInGlobals = new Set(Object.getOwnPropertyNames(window));

/**
 * The shortest selector that finds only this element in its document or shadow root.
 * @param {Element} element
 * @returns {string}
 */
function selectorOf(element) {
  const root = /** @type {Document} */ (element.getRootNode());
  const [tag, id] = [CSS.escape(element.localName), attribute(element, "id")];
  const named = ["data-testid", "name", "aria-label", "href"].filter((name) => attribute(element, name));
  const candidates = [
    ...(id && !GENERATED_ID.test(id) ? [`#${CSS.escape(id)}`] : []),
    ...named.map((name) => `${tag}[${name}=${native.stringify(attribute(element, name))}]`),
    tag,
    ...[...element.classList].map((name) => `${tag}.${CSS.escape(name)}`),
  ];
  const unique = candidates.find((selector) => selector.length < 100 && root.querySelectorAll(selector).length === 1);
  const siblings = [...(element.parentNode?.children ?? [])].filter((other) => other.localName === element.localName);
  const step = siblings.length > 1 ? `${tag}:nth-of-type(${siblings.indexOf(element) + 1})` : tag;
  return unique ?? (element.parentElement ? `${selectorOf(element.parentElement)} > ${step}` : step);
}

/**
 * The control at a point of the viewport, through shadow roots.
 * @param {number} x
 * @param {number} y
 */
function controlAt(x, y) {
  const element = deepest((root) => root.elementFromPoint(x, y));
  return element?.closest("a, button, label, summary, [role=button]") ?? element;
}

function focusedElement() {
  const element = deepest((root) => root.activeElement);
  return element === document.body ? null : element;
}

/** @param {(root: DocumentOrShadowRoot) => Element | null} pick */
function deepest(pick) {
  let element = pick(document);
  for (let root; element && (root = shadowOf(element));) {
    const inner = pick(root);
    if (!inner || !root.contains(inner)) break;
    element = inner;
  }
  return element;
}

/**
 * Its selector may match in other shadow roots too, so it comes with its place among the matches.
 * @param {Element} element
 */
function describeControl(element) {
  const selector = selectorOf(element);
  const isField = element.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=file])");
  const text = element instanceof HTMLElement && element.isContentEditable ? element.innerText : null;
  return {
    selector,
    index: Math.max(0, usableMatches(selector).indexOf(element)),
    value: isField ? /** @type {HTMLInputElement} */ (element).value : text,
    isPassword: element.matches("[type=password]"),
  };
}

/**
 * Whether a person could see it after scrolling, by its rectangle and its computed style.
 * @param {Element} element
 */
function canBeSeen(element) {
  const box = element.getBoundingClientRect();
  const isClipped = (/** @type {Element | null} */ parent) => {
    for (; parent; parent = parent.parentElement) {
      const { width, height } = parent.getBoundingClientRect();
      if (getComputedStyle(parent).overflow !== "visible" && Math.min(width, height) <= 1) return true;
    }
    return false;
  };
  const isOnPage = box.right + scrollX > 0 && box.bottom + scrollY > 0;
  return isVisible(element) && Math.min(box.width, box.height) > 1 && isOnPage && !isClipped(element.parentElement);
}

/**
 * @param {Element | null} element
 * @param {string | null} scope
 * @returns {boolean}
 */
function isInScope(element, scope) {
  const root = element?.getRootNode();
  return !scope || Boolean(element?.closest(scope)) || (root instanceof ShadowRoot && isInScope(root.host, scope));
}

/**
 * Null if it is outside `scope`.
 * @param {Node} node
 * @param {string | null} scope
 */
function describeElement(node, scope) {
  const element = elementOf(node);
  if (!isInScope(element, scope)) return null;
  const { x, y, width, height } = element.getBoundingClientRect();
  const root = element.getRootNode();
  const visible = canBeSeen(element);
  return {
    selector: selectorOf(element),
    shadowHost: root instanceof ShadowRoot ? selectorOf(root.host) : undefined,
    frame: window === top ? undefined : location.href,
    visible,
    inViewport: visible && x < innerWidth && y < innerHeight && x + width > 0 && y + height > 0,
    rect: [x, y, width, height].map(Math.round),
  };
}

/** @param {HTMLFormElement} form */
function describeForm(form) {
  const fields = controlsOf(form).map((control) => ({
    name: control.name,
    type: control.type,
    label:
      control.labels?.[0]?.firstChild?.textContent?.trim() || control.ariaLabel || control.placeholder || undefined,
    required: control.required,
    options:
      control instanceof HTMLSelectElement ? [...control.options].slice(0, 50).map(({ value }) => value) : undefined,
    value: /^(radio|checkbox)$/.test(control.type) ? control.value : undefined,
    selector: selectorOf(control),
    visible: canBeSeen(control),
  }));
  const [action, method] = ["action", "method"].map((name) => Reflect.get(HTMLFormElement.prototype, name, form));
  return { selector: selectorOf(form), action, method, toolName: attribute(form, "toolname") || undefined, fields };
}

/**
 * The functions among a value and its own members. No getter is run.
 * @param {string} name
 * @param {any} value
 * @returns {{ name: string, parameters: string }[]}
 */
function functionsIn(name, value, depth = 0) {
  if (typeof value === "function") {
    const source = native.sourceOf.call(value);
    const [, listed, lone] = /^[^(=]*\(([^)]{0,120})|^(?:async\s+)?(\w+)\s*=>/.exec(source) ?? [];
    return source.includes("[native code]") ? [] : [{ name, parameters: (listed ?? lone ?? "").replace(/\s+/g, " ") }];
  }
  if (depth > 0 || Object.prototype.toString.call(value) !== "[object Object]") return [];
  const members = {
    ...Object.getOwnPropertyDescriptors(Object.getPrototypeOf(value) ?? {}),
    ...Object.getOwnPropertyDescriptors(value),
  };
  const own = Object.entries(members).filter(([key]) => key !== "constructor");
  return own.flatMap(([key, member]) => functionsIn(`${name}.${key}`, member.value, 1)).slice(0, 25);
}

/**
 * @param {string | null} scope
 * @param {[string, () => unknown][]} lexicals The page's top-level `let` and `const`, which `window` does not have.
 */
function describePage(scope, lexicals) {
  if (scope && matching(scope).length === 0) throw new Error(`nothing matches ${scope}`);
  const read = (/** @type {[string, () => unknown]} */ [name, get]) => {
    try {
      return functionsIn(name, get());
    } catch {
      // Its script failed before it was set, or it is another origin's window.
      return [];
    }
  };
  const added = Object.getOwnPropertyNames(window).filter((name) => !builtInGlobals.has(name));
  /** @type {[string, () => unknown][]} */
  const onWindow = added.map((name) => [name, () => Object.getOwnPropertyDescriptor(window, name)?.value]);
  const forms = descendants(document).filter((element) => element instanceof HTMLFormElement);
  return {
    title: document.title,
    viewport: { width: innerWidth, height: innerHeight },
    forms: forms
      .filter((form) => isInScope(form, scope))
      .slice(0, 30)
      .map(describeForm),
    globals: [...onWindow, ...lexicals].flatMap(read).slice(0, MAX_GLOBALS),
  };
}
