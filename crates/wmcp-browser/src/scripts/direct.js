// Reads that a user asked for by selector or URL, and the element to act on.

/** Taken before it is wrapped, so reading is not counted as the page's work. */
const nativeFetch = window.fetch.bind(window);

/** @param {string} selector */
function matching(selector) {
  // This throws on a bad selector even where there is no element to try it on.
  document.createDocumentFragment().querySelector(selector);
  return descendants(document).filter((element) => element.matches(selector));
}

/** @param {string} selector */
function readElements(selector) {
  return matching(selector).map((element) => {
    const own = aspectsOf(element, []).filter(([aspect]) => aspect !== "");
    const inside = descendants(element);
    const values = inside.map(controlValue).filter((value) => value);
    const text = shorten((element.textContent ?? "").replace(/\s+/g, " ").trim());
    return { text, visible: isVisible(element), children: inside.length, values, ...Object.fromEntries(own) };
  });
}

/** @param {string} url */
async function readUrl(url) {
  const response = await nativeFetch(url, { cache: "no-store", credentials: "include" });
  return [response.status, await response.text()];
}

/** @param {string} selector */
function usableMatches(selector) {
  // A styled checkbox is itself transparent, and is reached through its label.
  return matching(selector).filter((element) => element.checkVisibility() && !element.matches(":disabled"));
}

/**
 * The match at `index`, or else how many there are.
 * @param {string} selector
 * @param {number} index
 * @param {boolean} forFiles Only file inputs, which are often hidden.
 */
function usableMatch(selector, index, forFiles) {
  const controlOf = (/** @type {Element} */ element) =>
    (element instanceof HTMLLabelElement && element.control) || element;
  const usable = forFiles
    ? matching(selector)
        .map(controlOf)
        .filter((control) => isFileInput(control) && !control.matches(":disabled"))
    : usableMatches(selector);
  return usable[index] ?? usable.length;
}

/**
 * @param {string} selector
 * @param {boolean} inShadowRoots
 */
function describeMatches(selector, inShadowRoots) {
  const all = inShadowRoots ? matching(selector) : [...document.querySelectorAll(selector)];
  const first = /** @type {HTMLInputElement | undefined} */ (all[0]);
  if (!first) return {};
  return {
    count: all.length,
    text: first.textContent.trim(),
    value: first.matches('[type="checkbox"], [type="radio"]')
      ? first.checked
      : controlValue(first) === null
        ? null
        : first.value,
    visible: isVisible(first),
    attributes: Object.fromEntries([...first.attributes].map(({ name, value }) => [name, value])),
  };
}
