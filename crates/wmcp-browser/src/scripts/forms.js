// Form tools, signs that a call waits for a person, and values that the page offers as input.

const MODAL =
  'dialog[open], [role="dialog"], [role="alertdialog"], [aria-modal="true"], :popover-open, ' +
  '[class*="modal" i], [id*="modal" i], [class*="dialog" i], [id*="dialog" i], [class*="confirm" i], [id*="confirm" i]';
const BUTTON = 'button, [role="button"], input[type="submit"], input[type="button"]';
const MAX_OFFERED = 600;

/** What a person could act on before the call. @type {ReturnType<typeof findPrompts> | null} */
let promptsBefore = null;

/** The values of the forms' controls before the call. @type {Map<Element, string | null>} */
let fieldsBefore = new Map();

function fieldValues() {
  return new Map([...document.forms].flatMap(controlsOf).map((field) => [field, controlValue(field)]));
}

function installForms() {
  const report = takeBinding("wmcpSubmitted");
  // Reported at once, because the submission may take the document away.
  const onSubmit = (/** @type {SubmitEvent} */ { target }) => {
    if (target instanceof HTMLFormElement && attribute(target, "toolname")) report?.(heldValues(target));
  };
  window.addEventListener("submit", onSubmit, true);
  window.addEventListener("submit", holdClock, true);
}

/**
 * The controls of a form. `form.elements` would be shadowed by a control of that name.
 * @param {HTMLFormElement} form
 */
function controlsOf(form) {
  /** @type {Element[]} */
  const all = [...Reflect.get(HTMLFormElement.prototype, "elements", form)];
  return /** @type {HTMLInputElement[]} */ (all.filter((control) => controlValue(control) !== null));
}

/**
 * What a form holds, typed as its generated schema would have it. Empty fields are left out.
 * @param {HTMLFormElement} form
 */
function heldValues(form) {
  /** @type {Record<string, any>} */
  const held = Object.create(null);
  const controls = controlsOf(form).filter((control) => !control.disabled);
  for (const control of controls) {
    const { name, type, value, checked } = control;
    const grouped = controls.filter((other) => other.name === name).length > 1;
    if (control instanceof HTMLSelectElement && control.multiple) {
      if (value) held[name] = [...control.selectedOptions].map((option) => option.value);
    } else if (type === "checkbox" && !grouped) {
      if (checked) held[name] = true;
    } else if (type === "checkbox") {
      if (checked) (held[name] ??= []).push(value);
    } else if (value !== "" && (type !== "radio" || checked)) {
      held[name] = type === "number" || type === "range" ? Number(value) : value;
    }
  }
  return held;
}

/**
 * Presses the submit button of a form tool. Returns the browser's objections, if it has any.
 * @param {string} tool
 */
function submitForm(tool) {
  const all = descendants(document);
  const form = all.find((element) => element.localName === "form" && attribute(element, "toolname") === tool);
  if (!(form instanceof HTMLFormElement)) return null;
  const buttons = /** @type {HTMLButtonElement[]} */ (all.filter((element) => element.matches("button, input")));
  const button = buttons.find((one) => one.form === form && /^(submit|image)$/.test(one.type));
  if (!form.hasAttribute("novalidate") && !button?.formNoValidate) {
    const invalid = controlsOf(form).filter((control) => control.willValidate && !control.validity.valid);
    if (invalid.length > 0) return invalid.map((control) => `${control.name}: ${control.validationMessage}`).join(" ");
  }
  if (!button || button.disabled) return null;
  button.click();
  return "";
}

function findPrompts() {
  const all = descendants(document);
  const buttons = all.filter(
    (element) => element.matches(BUTTON) && !element.matches(":disabled") && isVisible(element),
  );
  const modals = all.filter((element) => element.matches(MODAL) && isVisible(element));
  return {
    modals: modals.filter((modal) => modal.localName === "dialog" || buttons.some((button) => modal.contains(button))),
    buttons,
    labels: buttons.map((button) => button.textContent?.trim() ?? ""),
  };
}

/**
 * Without a look at the page from before the call, what the call added or restyled counts as new.
 * @returns {"modal" | "form" | "button" | null}
 */
function waitingSign() {
  const [before, now] = [promptsBefore, findPrompts()];
  if (observed <= LOADING) return document.querySelector("dialog:modal") && "modal";
  const revealed = (/** @type {Element} */ element) =>
    [...ownMarks.subtrees].some((node) => node.contains(element) && !/^(HTML|BODY)$/.test(node.nodeName));
  const changed = (/** @type {Element} */ modal) => [...ownMarks.touched].some((node) => modal.contains(node));
  if (now.modals.some((modal) => (before ? !before.modals.includes(modal) : revealed(modal)) || changed(modal)))
    return "modal";
  if ([...fieldValues()].some(([field, value]) => value && value !== fieldsBefore.get(field))) return "form";
  return (before ? now.labels.some((label) => !before.labels.includes(label)) : now.buttons.some(revealed))
    ? "button"
    : null;
}

/**
 * Values in the page's controls, data attributes, links and headings.
 * @returns {[string, string][]} Words that say what each value is, and the value.
 */
function offeredValues() {
  /** @type {[string, string][]} */
  const offered = [];
  for (const element of descendants(document)) {
    const label = `${attribute(element, "name") || attribute(element, "id")}`;
    const kind = attribute(element, "class").split(/\s+/)[0];
    const context = `${kind} ${element.parentElement ? attribute(element.parentElement, "id") : ""}`;
    if (element instanceof HTMLSelectElement) {
      for (const option of element.options) if (!option.disabled) offered.push([label, option.value]);
    } else if (element instanceof HTMLInputElement && !/^(password|hidden|file|submit|button)$/.test(element.type)) {
      const example = element.placeholder.replace(/^(e\.g\.|ex\.?|example)[:,]?\s*/i, "");
      const listed = [...(element.list?.options ?? [])].map((option) => option.value);
      for (const value of [element.value, ...listed, element.min]) offered.push([label, value]);
      if (example !== element.placeholder || /[\d@]/.test(example)) offered.push([label, example]);
    } else if (element instanceof HTMLButtonElement) {
      offered.push([label || kind, element.value]);
    } else if (element instanceof HTMLAnchorElement) {
      const link = URL.parse(element.href);
      link?.searchParams.forEach((value, name) => offered.push([name, value]));
      const [, collection, id] = /([a-z-]+)\/([\w-]+)\/?$/i.exec(`${link?.pathname}${link?.hash}`) ?? [];
      if (id && link?.origin === location.origin) offered.push([`${collection} id`, id]);
    } else if (/^(h[2-4]|li)$/.test(element.localName) && isVisible(element)) {
      offered.push([`${context} name`, (element.firstChild?.textContent ?? "").trim()]);
    }
    for (const { name, value } of element.attributes) {
      if (name.startsWith("data-")) offered.push([name === "data-id" ? `${context} id` : name.slice(5), value]);
    }
  }
  return offered.filter(([name, value]) => name && value && value.length <= 80).slice(0, MAX_OFFERED);
}
