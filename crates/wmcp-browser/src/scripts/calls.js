// Follows each call of a tool: the text that it returns, and the work that it leaves for later.

/** Chromium parses a text that is JSON. These may not survive that: nothing, a bare value, and long numbers. */
const FRAGILE_TEXT = /^\s*((-?\d[\d.eE+-]*|true|false|null)\s*)?$|^\s*[[{][^]*?([\d.]{16}|\d[eE][+-]?\d{3})/;
const MAX_TEXT_LENGTH = 16 << 20;
/** A reply waits for this many microtasks, in which a router may still begin to mount a route. */
const REPLY_MICROTASKS = 100;
/** Timers that are due within this time of the reply are the call's later work. */
const LATER_TIMERS_MS = 1000;
/** The later work of a call that nobody waits for becomes background work after this. */
const LATER_WORK_MS = 5000;
const MAX_TASK_ROUNDS = 20;

const tellOfCall = takeBinding("wmcpCall");

/** The calls under way that nobody is recording. They own their work all the same. */
const unrecorded = { calls: 0, owner: BACKGROUND, tasks: 0, requests: 0, address: "", hasStored: false };
/** How often the observed work has queued a task that is neither a timer nor a frame. */
let ownTasks = 0;

function noteTask() {
  if (isObserved(currentOwner())) ownTasks += 1;
}

function installCalls() {
  /** @type {[unknown, string[]][]} */
  const schedulers = [
    [MessagePort.prototype, ["postMessage"]],
    [Reflect.get(window, "Scheduler")?.prototype, ["postTask", "yield"]],
    [Document.prototype, ["startViewTransition"]],
    [History.prototype, ["back", "forward", "go"]],
  ];
  for (const [holder, methods] of schedulers) {
    for (const method of methods) wrap(holder, method, (call, args) => (noteTask(), call(args)));
  }
  for (const method of ["setItem", "removeItem", "clear"]) {
    wrap(Storage.prototype, method, (call, args) => {
      unrecorded.hasStored ||= isObserved(currentOwner());
      return call(args);
    });
  }
  wrap(SubmitEvent.prototype, "respondWith", (call, [reply]) => call([concluded(reply, undefined, null)]));
}

/** @param {Function} execute */
function followed(execute) {
  return new Proxy(execute, {
    apply(...call) {
      holdClock();
      const [input, options] = call[2];
      const packed = input?.["wmcp:input"];
      if (typeof packed === "string") call[2][0] = JSON.parse(packed);
      const owner = beginCall();
      try {
        const result = Reflect.apply(...call);
        if (owner !== null || typeof result?.then === "function") return concluded(result, options?.signal, owner);
        return (reportText(result), result);
      } catch (error) {
        endCall(owner);
        throw error;
      }
    },
  });
}

/** Gives the owner of the call's work, or null if someone is recording it. */
function beginCall() {
  if (observed <= LOADING || isAfterCall()) {
    observe(++lastOwner);
    const before = { tasks: ownTasks, requests: ownRequests, address: location.href, hasStored: false };
    Object.assign(unrecorded, { calls: 0, owner: observed }, before);
    fieldsBefore = fieldValues();
    unseenActs.clear();
  }
  if (observed !== unrecorded.owner) return null;
  unrecorded.calls += 1;
  return observed;
}

function isAfterCall() {
  return observed === unrecorded.owner && unrecorded.calls === 0;
}

/**
 * @param {unknown} result
 * @param {AbortSignal | undefined} signal
 * @param {number | null} owner
 */
async function concluded(result, signal, owner) {
  try {
    const value = await result;
    if (!signal?.aborted) reportText(value);
    return value;
  } finally {
    for (let waited = 0; owner !== null && waited < REPLY_MICROTASKS; waited++) await undefined;
    endCall(owner);
  }
}

/** @param {unknown} value */
function reportText(value) {
  const text = typeof value === "bigint" && !Number.isSafeInteger(Number(value)) ? String(value) : value;
  if (typeof text === "string" && text.length < MAX_TEXT_LENGTH && FRAGILE_TEXT.test(text)) tellOfCall?.({ text });
}

/** @param {number | null} owner */
function endCall(owner) {
  if (observed !== owner) return;
  unrecorded.calls -= 1;
  settlingSince = native.now();
  if (hasLaterWork()) {
    tellOfCall?.({ hasLaterWork: true });
    native.setTimeout(() => observed === owner && endLaterWork(), LATER_WORK_MS);
  } else {
    endLaterWork();
  }
}

function hasLaterWork() {
  return (
    ownTasks !== unrecorded.tasks ||
    ownRequests !== unrecorded.requests ||
    location.href !== unrecorded.address ||
    ownWorkPending() ||
    ownCallbacksPending() ||
    ownTimers(settlingSince + LATER_TIMERS_MS).some(([, timer]) => !timer.recurring)
  );
}

/** Lets the queued tasks run, and those that they queue. False if they keep coming. */
async function drainTasks() {
  for (let round = 0; round < MAX_TASK_ROUNDS; round++) {
    const before = ownTasks;
    await inOwnTasks([() => {}, () => {}]);
    if (ownTasks === before) return true;
  }
  return false;
}

/** Gives whether the call has stored something, or still may. */
function endLaterWork() {
  if (!isAfterCall()) return true;
  const mayStore =
    unrecorded.hasStored ||
    ownMarks.stores.size > 0 ||
    LASTING_ACTS.some((act) => unseenActs.has(act)) ||
    ownTimers(Infinity).length > 0;
  observe(BACKGROUND);
  return mayStore;
}
