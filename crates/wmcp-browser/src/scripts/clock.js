// Shows every call the same time, so that a limit on the rate of calls cannot lapse between them.

/** A loop that waits for the clock to move gets the real time after this many reads. */
const MAX_HELD_READS = 10_000;

let callsShareTime = false;
let heldReads = 0;
/** @type {number[]} */
let heldTimes = [];

function shareTimeAmongCalls() {
  const isInstalled = heldTimes.length > 0;
  [callsShareTime, heldTimes] = [true, [Date.now(), performance.now()]];
  if (isInstalled) return;
  for (const [index, clock] of [Date, Performance.prototype].entries()) {
    wrap(clock, "now", (call, args) => (heldReads-- > 0 ? heldTimes[index] : call(args)));
  }
  window.Date = new Proxy(Date, {
    construct: (date, args, made) => Reflect.construct(date, args.length > 0 ? args : [date.now()], made),
  });
}

/** At the start of a call. Its later tasks get the real time, so that its waits and animations end. */
function holdClock() {
  if (!callsShareTime) return;
  heldReads = MAX_HELD_READS;
  native.setTimeout(() => (heldReads = 0));
}
