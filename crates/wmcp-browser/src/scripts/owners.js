// Says whose work is running: the observed call's, or the page's own background work.

/**
 * @typedef {object} Scope
 * @property {number} owner
 * @property {number} depth How many callbacks in a row led here.
 * @property {string} [code] Source of the timer callback that is running.
 * @property {number} [skew] How far ahead the clock reads, in a fast-forwarded callback.
 */

const BACKGROUND = 0;
/** Loading is observed like a call, so the same settling waits for it. */
const LOADING = 1;
/** A scope outlasts its callback by this many microtasks, to cover the promises that it resolves. */
const SCOPE_MICROTASKS = 40;

const native = {
  setTimeout: window.setTimeout.bind(window),
  clearTimeout: window.clearTimeout.bind(window),
  requestAnimationFrame: window.requestAnimationFrame.bind(window),
  cancelAnimationFrame: window.cancelAnimationFrame.bind(window),
  queueMicrotask: window.queueMicrotask.bind(window),
  now: performance.now.bind(performance),
  stringify: JSON.stringify,
  sourceOf: Function.prototype.toString,
  Promise,
  MessageChannel,
  postMessage: MessagePort.prototype.postMessage,
};

let observed = LOADING;
let lastOwner = LOADING;
let lastActivity = native.now();
/** Set before a reset, so the outgoing document writes nothing more. */
let frozen = false;
/** @type {Scope | null} */
let scope = null;
/** Who started the request whose events are being handled. @type {WeakMap<object, number>} */
const targetOwners = new WeakMap();

/** Work that no known callback started belongs to the observed call. */
function currentOwner() {
  const target = window.event?.target;
  return scope?.owner ?? (target && targetOwners.get(target)) ?? observed;
}

/** @param {number} owner */
function isObserved(owner) {
  return owner !== BACKGROUND && owner === observed;
}

function noteActivity() {
  if (isObserved(currentOwner())) lastActivity = native.now();
}

/** @returns {Scope} */
function childScope() {
  return { owner: currentOwner(), depth: (scope?.depth ?? 0) + 1 };
}

/**
 * Runs `work`, and the microtasks that follow from it, as `entered`.
 * @template T
 * @param {Scope} entered
 * @param {() => T} work
 */
function runAs(entered, work) {
  flushChanges();
  const token = (scope = { ...entered });
  watchBackgroundStorage();
  let hops = 0;
  const leave = () => {
    if (scope !== token) return;
    if (++hops < SCOPE_MICROTASKS) return native.queueMicrotask(leave);
    flushChanges();
    scope = null;
  };
  native.queueMicrotask(leave);
  return work();
}

/**
 * Replaces a method with a proxy, which keeps its name, length and native look.
 * @param {any} holder
 * @param {string} name
 * @param {(call: (args: any[]) => any, args: any[], self: any) => any} around
 */
function wrap(holder, name, around) {
  if (typeof holder?.[name] !== "function") return;
  holder[name] = new Proxy(holder[name], {
    apply: (method, self, args) => around((given) => Reflect.apply(method, self, given), args, self),
  });
}

/** @param {number} ms */
function pause(ms) {
  return new native.Promise((resolve) => native.setTimeout(resolve, ms));
}

/**
 * A way to send wmcp a message, taken before the page can see it. It is there only if wmcp asked for it.
 * @param {string} name
 */
function takeBinding(name) {
  const binding = Reflect.get(window, name);
  Reflect.deleteProperty(window, name);
  return binding && ((/** @type {object} */ message) => binding(native.stringify(message)));
}
