// Spares the processor and the clock on a page that nobody looks at.

const DRAWING =
  "clear drawArrays drawElements drawArraysInstanced drawElementsInstanced drawRangeElements blitFramebuffer generateMipmap";
/** The ways to start work whose end no instrument sees, each as an owner and its members. */
const UNTRACKED = {
  window:
    "fetch XMLHttpRequest WebSocket EventSource indexedDB Worker SharedWorker MessageChannel BroadcastChannel postMessage open " +
    "WebAssembly scheduler caches cookieStore Blob FileReader createImageBitmap ReadableStream Image Audio AudioContext navigation",
  Crypto: "subtle",
  Navigator: "storage locks permissions serviceWorker mediaDevices credentials geolocation gpu",
  Document: "fonts startViewTransition",
  Element: "animate",
};
/** Events that the browser sends by itself, some time after their cause. */
const LATE_EVENT = /^(message|storage|scroll|resize|hashchange|toggle|close|slotchange)|(transition|animation)end$/;
const FRAME_MS = 20;
/** In bytes of scripts and data. */
const HEAVY_PAGE = 100_000;

let isFrugal = false;
let skipsDrawing = false;
/** It observes the layout, or awaits the end of an animation. It is told of these only with a frame. */
let needsFrames = false;
let hearsAnimations = false;
let hasUntrackedWork = false;
/** The members of UNTRACKED that the page has used. @type {Set<string>} */
const usedMembers = new Set();
/** What wmcp itself uses is no work of the page's. */
let isTakingSnapshot = false;
/** @type {WeakSet<object>} */
const sparedContexts = new WeakSet();

/** With no graphics card, WebGL takes all the processor that there is. A page that reads its pixels gets them. */
function spare() {
  isFrugal = skipsDrawing = true;
  for (const observer of [ResizeObserver, IntersectionObserver]) {
    wrap(observer.prototype, "observe", (call, args) => ((needsFrames = true), call(args)));
  }
  for (const [owner, members] of Object.entries(UNTRACKED)) {
    const holder = owner === "window" ? window : Reflect.get(window, owner).prototype;
    for (const member of members.split(" ")) noticeUse(holder, member);
  }
  wrap(EventTarget.prototype, "addEventListener", (call, args) => {
    hasUntrackedWork ||= LATE_EVENT.test(String(args[0]));
    hearsAnimations ||= /^(transition|animation)end$/.test(String(args[0]));
    return call(args);
  });
}

/** @param {object} context One for WebGL. */
function spareDrawing(context) {
  const methods = Object.getPrototypeOf(context);
  if (!isFrugal || sparedContexts.has(methods)) return;
  sparedContexts.add(methods);
  for (const method of DRAWING.split(" "))
    wrap(methods, method, (call, args) => (skipsDrawing ? undefined : call(args)));
  wrap(methods, "readPixels", (call, args) => ((skipsDrawing = false), call(args)));
}

/**
 * The member is as it was once the page has used it.
 * @param {any} holder
 * @param {string} member
 */
function noticeUse(holder, member) {
  const own = Object.getOwnPropertyDescriptor(holder, member);
  if (!own?.configurable) return;
  const restore = () => (
    (hasUntrackedWork = true),
    usedMembers.add(member),
    Object.defineProperty(holder, member, own)
  );
  Object.defineProperty(holder, member, {
    enumerable: own.enumerable,
    configurable: true,
    get() {
      if (!isTakingSnapshot) restore();
      return own.get ? own.get.call(this ?? window) : own.value;
    },
    set(value) {
      (restore(), Reflect.set(holder, member, value, this ?? window));
    },
  });
}

/** Whether nothing can happen in the page that the instruments would not see coming. */
function isInert() {
  const hasOwnWork = hasUntrackedWork || needsFrames || timers.size + callbacks.size > 0;
  return isFrugal && !hasOwnWork && !document.querySelector("iframe, form[toolname], video, audio");
}

/** Whether no worker, frame or popup shares the page's storage. */
function isOnlyWriter() {
  const hasOthers = ["Worker", "SharedWorker", "serviceWorker", "open"].some((member) => usedMembers.has(member));
  return isFrugal && !hasOthers && window === window.top && !document.querySelector("iframe");
}

/**
 * The latest description of the document, until that changes. Controls and focus change with no mutation.
 * @type {{ described: ReturnType<typeof describeDocument>, controls: Element[], state: string } | null}
 */
let keptDocument = null;

/** @param {string[]} ignored Selectors of elements to leave out. */
function currentDocument(ignored) {
  const stateOf = (/** @type {Element[]} */ controls) => {
    const [focused, open] = [document.activeElement, document.querySelectorAll(":popover-open, :target, :hover")];
    const styles = [...document.adoptedStyleSheets, ...document.styleSheets].map(ruleCount);
    return [controls.map(controlValue), focused && nodeId(focused), [...open].map(nodeId), styles].join("|");
  };
  if (keptDocument && keptDocument.state === stateOf(keptDocument.controls)) return keptDocument.described;
  const described = describeDocument(ignored);
  const isStill = () =>
    described.facts.every(([, aspect]) => aspect !== ".pixels") &&
    document.getAnimations().every(({ playState }) => playState !== "running");
  keptDocument = null;
  if (isFrugal && isStill()) {
    const controls = descendants(document).filter((element) => controlValue(element) !== null);
    keptDocument = { described, controls, state: stateOf(controls) };
  }
  return described;
}

/** @param {CSSStyleSheet} sheet */
function ruleCount(sheet) {
  // The rules of another origin's sheet cannot be read, or changed.
  return sheet.href ? sheet.disabled : sheet.cssRules.length;
}

/** Whether loading the page takes work of its own, beyond the browser's. */
function isHeavy() {
  const loaded = /** @type {PerformanceResourceTiming[]} */ (performance.getEntriesByType("resource"));
  const code = loaded.filter(({ initiatorType }) => !/^(img|css|video|audio)$/.test(initiatorType));
  return code.reduce((sum, { decodedBodySize }) => sum + decodedBodySize, 0) > HEAVY_PAGE;
}

/** Runs the frame callbacks that wait, without waiting for a frame or drawing one. */
async function skipFrame() {
  for (const id of [...waitingFrames.keys()]) await inOwnTasks([() => runFrameCallback(id)]);
}

/** @param {number} id */
function runFrameCallback(id) {
  if (heldFrames) return;
  native.cancelAnimationFrame(id);
  waitingFrames.get(id)?.(native.now());
}

/** An animation with no end changes no state, and has every frame drawn again. */
function stopEndlessAnimations() {
  for (const animation of isFrugal ? document.getAnimations() : []) {
    if (animation.effect?.getComputedTiming().endTime === Infinity) animation.pause();
  }
}
