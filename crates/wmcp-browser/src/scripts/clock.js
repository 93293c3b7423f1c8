// Shows every call the same time, so that a limit on the rate of calls cannot lapse between them.

/** A loop that waits for the clock to move gets the real time after this many reads. */
const MAX_HELD_READS = 10_000;

let callsShareTime = false;
let heldReads = 0;

function shareTimeAmongCalls() {
  if (callsShareTime) return;
  callsShareTime = true;
  for (const [clock, time] of [
    [Date, Date.now()],
    [Performance.prototype, performance.now()],
  ]) {
    wrap(clock, "now", (call, args) => (heldReads-- > 0 ? time : call(args)));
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
