// The ways that lead on from a page, and taking one of them.

const MAX_LINKS = 2000;
const MAX_CONTROLS = 16;
const MAX_LABEL = 200;
const NAVIGATION = "nav, header, aside, [role=navigation], [role=tablist], [role=menu], [role=menubar]";
/** Attributes by which frameworks make a link send a write, or ask first. */
const WRITING_ATTRIBUTE = /(^|-)(method|confirm|delete|post|put|patch)$/;

let hasRouter = false;

function installLinks() {
  for (const method of ["pushState", "replaceState"]) {
    wrap(History.prototype, method, (call, args) => ((hasRouter = true), call(args)));
  }
  wrap(window, "addEventListener", (call, args) => ((hasRouter ||= args[0] === "popstate"), call(args)));
}

/** @param {Element} element */
function labelOf(element) {
  const described = [element, ...element.querySelectorAll("[alt], [aria-label], [title], [class]")].slice(0, 6);
  const names = described.flatMap((part) => ["aria-label", "title", "alt"].map((name) => attribute(part, name)));
  return [element.textContent, ...names].join(" ").replace(/\s+/g, " ").trim().slice(0, MAX_LABEL);
}

/** @param {Element} element */
function mayWrite(element) {
  return [...element.attributes].some(({ name, value }) => WRITING_ATTRIBUTE.test(name) && !/^get$/i.test(value));
}

/**
 * Its tags from the body down.
 * @param {Element | null} element
 * @returns {string}
 */
function structureOf(element) {
  return element && element !== document.body ? `${structureOf(element.parentElement)}>${element.localName}` : "";
}

/**
 * Whether a click on it may lead to another route, though it is no link.
 * @param {Element} element
 */
function mayLeadOn(element) {
  if (element.closest("a[href]:not([href='#']), form, label, [disabled]") || !labelOf(element)) return false;
  if (element.matches("[role=link], [role=tab], [routerlink], [data-href], [data-route]")) return true;
  if (element.matches("button, a, [role=menuitem], [role=button]")) return Boolean(element.closest(NAVIGATION));
  const points = (/** @type {Element | null} */ part) => part !== null && getComputedStyle(part).cursor === "pointer";
  return element.matches("li, tr, article, div") && points(element) && !points(element.parentElement);
}

/** @param {boolean} withControls */
function describeLinks(withControls) {
  const all = descendants(document);
  const isPlace = (/** @type {HTMLAnchorElement} */ { hash, pathname, search }) =>
    pathname === location.pathname && search === location.search && (!hash || document.getElementById(hash.slice(1)));
  const links = all
    .filter((element) => element instanceof HTMLAnchorElement)
    .filter((link) => link.origin === location.origin && !link.hasAttribute("download"))
    .filter((link) => !isPlace(link) && !mayWrite(link))
    .slice(0, MAX_LINKS)
    .map((link) => ({ url: link.href, written: attribute(link, "href"), label: labelOf(link) }));
  // The rows of one list all lead to the same kind of page.
  const rows = new Set();
  const isNew = (/** @type {Element} */ element) =>
    element.closest(NAVIGATION) || (!rows.has(structureOf(element)) && rows.add(structureOf(element)));
  const controls = (withControls ? all : [])
    .filter((element) => mayLeadOn(element) && isVisible(element) && !mayWrite(element) && isNew(element))
    .slice(0, MAX_CONTROLS)
    .map((control) => ({ selector: selectorOf(control), label: labelOf(control) }));
  const structures = [...new Set(all.slice(0, MAX_ELEMENTS).map(structureOf))].sort();
  return { links, controls, layout: checksum(new TextEncoder().encode(structures.join())) };
}

/**
 * Says how it set out: by a link, by the page's router, or not at all.
 * @param {string} url
 * @param {boolean} mayRoute
 */
function goWithin(url, mayRoute) {
  const link = descendants(document)
    .filter((element) => element instanceof HTMLAnchorElement)
    .find((link) => link.href === url && !link.target && !link.hasAttribute("download") && !mayWrite(link));
  if (link) {
    link.click();
    return "link";
  }
  if (url.includes("#") && url.split("#")[0] === location.href.split("#")[0]) {
    location.href = url;
    return "link";
  }
  if (!hasRouter || !mayRoute) return "none";
  route(url);
  return "router";
}

function hasChangedDocument() {
  flushChanges();
  return ownMarks.touched.size + ownMarks.removed.size > 0;
}

/**
 * The text or an attribute of each element that matches. With `having`, of those whose row has that text.
 * @param {string} selector
 * @param {string | null} name
 * @param {string | null} having
 */
function valuesOf(selector, name, having) {
  const all = matching(selector);
  const rowOf = (/** @type {Element} */ element) => {
    let row = element;
    const isOwn = (/** @type {Element} */ parent) =>
      all.every((other) => !parent.contains(other) || valueOf(other) === valueOf(element));
    while (row.parentElement && isOwn(row.parentElement)) row = row.parentElement;
    return row;
  };
  const valueOf = (/** @type {Element} */ element) => (name ? attribute(element, name) : element.textContent.trim());
  return all.filter((element) => !having || rowOf(element).textContent.includes(having)).map(valueOf);
}

/** The attributes that may hold the id of a record, each as a selector, its name and its value. */
function idAttributes() {
  /** @type {[string, string, string][]} */
  const found = [];
  for (const element of descendants(document)) {
    for (const { name, value } of element.attributes) {
      const isData = name.startsWith("data-") || (name === "value" && element.matches("option, [type=hidden], button"));
      const isLink = name === "href" && element instanceof HTMLAnchorElement && element.origin === origin;
      if ((isData || isLink) && value && value.length <= 120 && !IGNORED_ATTRIBUTE.test(name)) {
        found.push([`${CSS.escape(element.localName)}[${CSS.escape(name)}]`, name, value]);
      }
    }
  }
  return found.slice(0, MAX_LINKS);
}
