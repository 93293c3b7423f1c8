// Tracks timers and frame callbacks, and fast-forwards those of the observed call.

/**
 * @typedef {object} Timer
 * @property {() => void} fire
 * @property {Scope} scope
 * @property {number} delay
 * @property {number} due
 * @property {boolean} interval
 * @property {boolean} recurring An interval, or a timeout that sets itself again.
 */

/** A chain of callbacks longer than this is a loop, not a sequence of steps. */
const LOOP_DEPTH = 6;
const MAX_FORWARDED = 300;
const HIDES_SOMETHING =
  /\.remove\(\)|removeChild|classList|\.hidden\b|\.display\b|\.opacity\b|(textContent|innerText|innerHTML)\s*=\s*(''|"")/;

/** @type {Map<number, Timer>} */
const timers = new Map();
/** Owners of the frame and idle callbacks that have yet to run. @type {Map<string, Scope>} */
const callbacks = new Map();
/** The frame callbacks among them, by their ids. @type {Map<number, (time: unknown) => void>} */
const waitingFrames = new Map();
/** How far fast-forwarding has moved the observed call's clock. */
let skew = 0;

function installTimers() {
  wrap(window, "setTimeout", (call, args) => track(call, args, false));
  wrap(window, "setInterval", (call, args) => track(call, args, true));
  for (const name of ["clearTimeout", "clearInterval"]) {
    wrap(window, name, (call, args) => (timers.delete(Number(args[0])), call(args)));
  }
  trackCallbacks("requestAnimationFrame", "cancelAnimationFrame");
  trackCallbacks("requestIdleCallback", "cancelIdleCallback");
  // A debounce reads the clock to see whether it is due, and would otherwise wait again.
  for (const clock of [Date, Performance.prototype]) {
    wrap(clock, "now", (call, args) => call(args) + (scope?.skew ?? 0));
  }
}

/**
 * @param {(args: any[]) => number} schedule
 * @param {any[]} args
 * @param {boolean} interval
 */
function track(schedule, args, interval) {
  const [handler, wait, ...rest] = args;
  if (typeof handler !== "function") return schedule(args);
  const delay = Math.max(Number(wait) || 0, 0);
  const code = native.sourceOf.call(handler).slice(0, 400);
  const own = { ...childScope(), code };
  const recurring = interval || own.depth > LOOP_DEPTH || (code === scope?.code && !code.includes("[native code]"));
  if (recurring && own.owner === LOADING) own.owner = BACKGROUND;
  const clock = () => native.now() + (isObserved(own.owner) ? skew : 0);
  /** @type {Timer} */
  const timer = {
    scope: own,
    delay,
    interval,
    recurring,
    due: clock() + delay,
    fire() {
      if (interval) timer.due = clock() + Math.max(delay, 4);
      else timers.delete(id);
      if (frozen) return;
      runAs({ ...own, skew: isObserved(own.owner) ? Math.ceil(skew) : 0 }, () => {
        noteActivity();
        handler.apply(window, rest);
      });
    },
  };
  const id = schedule([timer.fire, wait]);
  timers.set(id, timer);
  return id;
}

/** The frame callbacks that wait for a hold to end. @type {FrameRequestCallback[] | null} */
let heldFrames = null;

/**
 * WebGL with no graphics card takes all the processor that there is, and each message then waits for a frame.
 * @param {boolean} isHeld
 */
function holdFrames(isHeld) {
  if (!isHeld) heldFrames?.forEach((callback) => native.requestAnimationFrame(callback));
  heldFrames = isHeld ? (heldFrames ?? []) : null;
}

/**
 * @param {string} request
 * @param {string} cancel
 */
function trackCallbacks(request, cancel) {
  wrap(window, request, (call, args) => {
    const [handler, ...rest] = args;
    if (typeof handler !== "function") return call(args);
    const own = childScope();
    if (own.depth > LOOP_DEPTH && own.owner === LOADING) own.owner = BACKGROUND;
    const run = (/** @type {unknown} */ time) => {
      if (heldFrames && request === "requestAnimationFrame") {
        heldFrames.push((later) => callbacks.has(request + id) && run(later));
        return;
      }
      callbacks.delete(request + id);
      if (request === "requestAnimationFrame") waitingFrames.delete(id);
      if (!frozen) runAs(own, () => handler(time));
    };
    const id = call([run, ...rest]);
    callbacks.set(request + id, own);
    if (request === "requestAnimationFrame") {
      waitingFrames.set(id, run);
      // A window that is not drawn has only a few frames in a second.
      if (isFrugal) native.setTimeout(() => runFrameCallback(id), FRAME_MS);
    }
    return id;
  });
  wrap(window, cancel, (call, args) => {
    callbacks.delete(request + args[0]);
    if (request === "requestAnimationFrame") waitingFrames.delete(args[0]);
    return call(args);
  });
}

/**
 * The observed call's timers that are due by `horizon`, soonest first.
 * @param {number} horizon
 */
function ownTimers(horizon) {
  return [...timers]
    .filter(([, timer]) => isObserved(timer.scope.owner) && timer.due <= horizon)
    .sort(([, a], [, b]) => a.due - b.due);
}

function ownCallbacksPending() {
  return [...callbacks.values()].some((own) => isObserved(own.owner) && own.depth <= LOOP_DEPTH);
}

/**
 * Fires the call's timers early and in order. Stops when one starts a request, and with `stepwise`
 * when one changes the document. Resolves to whether any fired.
 * @param {number} horizon
 * @param {{ stepwise: boolean, onlyHiding: boolean }} options
 */
async function fastForward(horizon, { stepwise, onlyHiding }) {
  const [changesBefore, requestsBefore] = [ownChanges, ownRequests];
  let fired = 0;
  while (fired < MAX_FORWARDED && ownRequests === requestsBefore && !(stepwise && ownChanges > changesBefore)) {
    const next = ownTimers(horizon).find(
      ([, timer]) => !onlyHiding || (!timer.recurring && HIDES_SOMETHING.test(timer.scope.code ?? "")),
    );
    if (!next) break;
    const [id, timer] = next;
    skew = Math.max(skew, timer.due - native.now());
    if (!timer.interval) native.clearTimeout(id);
    fired += 1;
    // Each gets a task of its own, as it would have had; the second message lets a framework render.
    await inOwnTasks([timer.fire, () => {}]);
  }
  return fired > 0;
}

/**
 * Runs each after the messages that are queued by then.
 * @param {(() => void)[]} tasks
 */
async function inOwnTasks(tasks) {
  const channel = new native.MessageChannel();
  for (const task of tasks) {
    await new native.Promise((resolve) => {
      channel.port1.onmessage = () => (native.queueMicrotask(() => resolve(null)), task());
      Reflect.apply(native.postMessage, channel.port2, [null]);
    });
  }
  channel.port1.close();
}

/**
 * How long to idle until each timer of up to `limit` ms has fired once.
 * @param {number} limit
 */
function idleSpan(limit) {
  const waits = [...timers.values()]
    .filter((timer) => timer.delay <= limit)
    .map((timer) => Math.max(Math.min(timer.due - native.now(), limit), 1));
  return Math.max(callbacks.size > 0 ? 100 : 0, ...waits);
}

/**
 * How long until the last timer that was set while loading, and is due within `limit` ms, has fired.
 * @param {number} limit
 * @param {boolean} onlyRegistering Count only timers whose code speaks of tools.
 */
function startupSpan(limit, onlyRegistering) {
  const counts = (/** @type {Timer} */ { scope }) =>
    scope.owner === LOADING && (!onlyRegistering || /register|tool|modelContext/i.test(scope.code ?? ""));
  const waits = [...timers.values()].filter(counts).map(({ due }) => due - native.now());
  return Math.max(0, ...waits.filter((wait) => wait <= limit));
}
