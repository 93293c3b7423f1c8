// Records which parts of the document and of storage each owner touched.

/**
 * @typedef {object} Marks
 * @property {Set<string>} aspects `node|aspect` of changed text and attributes.
 * @property {Set<Node>} subtrees Added, removed, or possibly revealed or hidden.
 * @property {Set<Node>} touched Changed or added.
 * @property {Set<Element>} added
 * @property {Set<Node>} removed
 * @property {Set<string>} stores Cookies and object stores that were written.
 */

/** @returns {Marks} */
const noMarks = () => ({
  aspects: new Set(),
  subtrees: new Set(),
  touched: new Set(),
  added: new Set(),
  removed: new Set(),
  stores: new Set(),
});
const MUTATIONS = { subtree: true, childList: true, attributes: true, characterData: true };
const AFFECTS_VISIBILITY = /^(class|style|hidden|open|data-state|aria-hidden)$/;
const MAX_BACKGROUND_WRITES = 200;

let ownMarks = noMarks();
let backgroundMarks = noMarks();
let ownChanges = 0;
/** Key, old value and new value of each write to web storage by background work. @type {(string | null)[][]} */
let backgroundWrites = [];
/** Web storage as it was when the running background callback began. @type {Map<string, string> | null} */
let storageAtEntry = null;

/** @type {WeakMap<Node, number>} */
const nodeIds = new WeakMap();
let lastNodeId = 0;
/** Includes closed roots. @type {WeakMap<Element, ShadowRoot>} */
const shadowRoots = new WeakMap();
const mutations = new MutationObserver(recordMutations);

function installChanges() {
  mutations.observe(document, MUTATIONS);
  wrap(Element.prototype, "attachShadow", (call, args, host) => {
    const root = call(args);
    shadowRoots.set(host, root);
    mutations.observe(root, MUTATIONS);
    return root;
  });
  // Callbacks that run under a scope are covered by comparing storage; this covers event handlers.
  wrap(Storage.prototype, "setItem", (call, args) => {
    const unscoped = !scope && watchBackgroundStorage();
    try {
      return frozen ? undefined : call(args);
    } finally {
      if (unscoped) flushChanges();
    }
  });
  const cookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  if (!cookie) return;
  wrap(cookie, "set", (call, args) => {
    markStore(`cookie:${String(args[0]).split("=")[0].trim()}`);
    return frozen ? undefined : call(args);
  });
  Object.defineProperty(Document.prototype, "cookie", cookie);
}

/** @param {Node} node */
function nodeId(node) {
  if (!nodeIds.has(node)) nodeIds.set(node, ++lastNodeId);
  return nodeIds.get(node) ?? 0;
}

/** @param {Element} host */
function shadowOf(host) {
  return shadowRoots.get(host) ?? host.shadowRoot;
}

/**
 * Every element under `root`, through shadow roots.
 * @param {ParentNode} root
 * @returns {Element[]}
 */
function descendants(root) {
  const shadow = root instanceof Element ? shadowOf(root) : null;
  const found = [...root.querySelectorAll("*")];
  const shadows = [shadow, ...found.map(shadowOf)].filter((inner) => inner !== null);
  return found.concat(shadows.flatMap(descendants));
}

/** The marks of the running work, or null when no call is observed. */
function currentMarks() {
  if (observed <= LOADING) return null;
  return currentOwner() === observed ? ownMarks : backgroundMarks;
}

/** @param {string} store */
function markStore(store) {
  currentMarks()?.stores.add(store);
}

/** @param {MutationRecord[]} records */
function recordMutations(records) {
  if (records.length === 0) return;
  keptDocument = null;
  noteActivity();
  const marks = currentMarks();
  if (marks === ownMarks) ownChanges += 1;
  if (!marks) return;
  for (const { type, target, attributeName, addedNodes, removedNodes } of records) {
    const element = type === "characterData" ? target.parentNode : target;
    if (!element) continue;
    const moved = [...addedNodes, ...removedNodes];
    if (attributeName || type === "characterData" || moved.some((node) => node instanceof Text)) {
      marks.aspects.add(`${nodeId(element)}|${attributeName ? `@${attributeName}` : ""}`);
      marks.touched.add(element);
      if (element instanceof HTMLTitleElement) marks.aspects.add("title");
    }
    if (attributeName && AFFECTS_VISIBILITY.test(attributeName)) marks.subtrees.add(element);
    moved.filter((node) => node instanceof Element).forEach((node) => marks.subtrees.add(node));
    addedNodes.forEach((node) => node instanceof Element && marks.touched.add(node) && marks.added.add(node));
    removedNodes.forEach((node) => node instanceof Element && marks.removed.add(node));
  }
}

function watchBackgroundStorage() {
  storageAtEntry = currentMarks() === backgroundMarks ? readWebStorage() : null;
  return storageAtEntry !== null;
}

/** Attributes everything that changed so far to the work that is running. */
function flushChanges() {
  recordMutations(mutations.takeRecords());
  if (!storageAtEntry) return;
  const [before, after] = [storageAtEntry, readWebStorage()];
  storageAtEntry = null;
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    if (before.get(key) === after.get(key) || backgroundWrites.length >= MAX_BACKGROUND_WRITES) continue;
    backgroundWrites.push([key, before.get(key) ?? null, after.get(key) ?? null]);
  }
}

/** @param {Iterable<Node>} roots */
function idsWithin(roots) {
  const ids = new Set();
  for (const root of roots) {
    if (root instanceof Element && !ids.has(nodeId(root))) {
      [root, ...descendants(root)].forEach((node) => ids.add(nodeId(node)));
    }
  }
  return ids;
}

/** What only background work touched while the call was observed. */
function backgroundWork() {
  const removed = idsWithin(backgroundMarks.removed);
  // A timer that renders the call's own changes again makes ownership of new nodes unknowable.
  const contested = [...ownMarks.touched].some((node) => removed.has(nodeId(node)));
  const nodes = contested ? new Set() : idsWithin(backgroundMarks.subtrees);
  if (nodes.size > 0) idsWithin(ownMarks.subtrees).forEach((id) => nodes.delete(id));
  return {
    nodes: [...nodes],
    aspects: [...backgroundMarks.aspects].filter((aspect) => !ownMarks.aspects.has(aspect)),
    stores: [...backgroundMarks.stores].filter((store) => !ownMarks.stores.has(store)),
    writes: backgroundWrites,
  };
}
