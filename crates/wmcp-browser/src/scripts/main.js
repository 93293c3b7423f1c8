// Installs the instruments and offers wmcp one entry point. This file is joined last.

const FRAME_FALLBACK_MS = 100;
/** How long an inert page counts as having been quiet. */
const INERT_MS = 60_000;
const LEAVING_EVENTS = ["beforeunload", "pagehide", "unload", "visibilitychange"];

/** When the call replied or the document began. Timer horizons count from here. */
let settlingSince = native.now();

/** Transitions and animations that will end by themselves and that the page did not have before the call. */
function newAnimations() {
  return document.getAnimations().filter((animation) => {
    const end = Number(animation.effect?.getComputedTiming().endTime);
    return animation.playState === "running" && end <= 2000 && !knownAnimations.has(animation);
  });
}
/** @type {Set<Animation>} */
let knownAnimations = new Set();

/** @param {number} owner */
function observe(owner) {
  flushChanges();
  observed = owner;
  ownMarks = noMarks();
  backgroundMarks = noMarks();
  [backgroundRequests, backgroundFrames, backgroundWrites] = [[], [], []];
  skew = 0;
  lastActivity = settlingSince = native.now();
}

/** @type {Record<string, (...args: any[]) => unknown>} */
const commands = {
  begin() {
    [promptsBefore, fieldsBefore] = [findPrompts(), fieldValues()];
    knownAnimations = new Set(document.getAnimations());
    [unseenActs, markers].forEach((noted) => noted.clear());
    observe(++lastOwner);
  },
  end() {
    promptsBefore = null;
    observe(BACKGROUND);
  },
  /** The quiet spell starts here, however long the call took. */
  replied: () => void (lastActivity = settlingSince = native.now()),
  /** The state of the observed work. Timers count if they are due within `horizon` ms of the reply. */
  pulse(/** @type {number} */ horizon, /** @type {boolean} */ sinceNow = false) {
    flushChanges();
    stopEndlessAnimations();
    const pending = ownTimers((sinceNow ? native.now() : settlingSince) + horizon);
    // Ending them now spares a wait, and shows what a fade leaves behind.
    const animations = newAnimations();
    animations.forEach((animation) => animation.finish());
    if (animations.length > 0) keptDocument = null;
    needsFrames ||= hearsAnimations && animations.length > 0;
    return {
      needsFrames,
      markers: [...markers],
      quietMs: isInert() ? INERT_MS : native.now() - lastActivity,
      working: ownWorkPending(),
      rendering: ownCallbacksPending() || animations.length > 0,
      timers: pending.length,
      singleTimers: pending.filter(([, timer]) => !timer.recurring).length,
      backgroundRequests,
      backgroundFrames,
    };
  },
  /** Lets the tasks that are queued run, such as a framework's rendering. The quiet spell starts again. */
  async yieldToPage() {
    await inOwnTasks([() => {}, () => {}]);
    lastActivity = settlingSince = native.now();
  },
  /** A frugal page runs its frame callbacks at once, and waits for `wait` ms in their place. */
  async twoFrames(wait = 0) {
    if (isFrugal) {
      await inOwnTasks([() => {}, () => {}]);
      await skipFrame();
      await skipFrame();
      if (wait > 0) await pause(wait);
      return;
    }
    const frames = new native.Promise((resolve) =>
      native.requestAnimationFrame(() => native.requestAnimationFrame(resolve)),
    );
    return native.Promise.race([frames, pause(FRAME_FALLBACK_MS)]);
  },
  fastForward: (horizon, options) => fastForward(settlingSince + horizon, options),
  /**
   * @param {boolean} withDatabases
   * @param {boolean} withStorage
   * @param {string[]} ignored
   */
  async snapshot(withDatabases, withStorage, ignored) {
    const databases = withDatabases ? await currentDatabases() : [];
    flushChanges();
    const storage = withStorage ? [...readWebStorage()] : [];
    const work = { background: backgroundWork(), hiddenWrites: hiddenWrites(), ...describeUnseen() };
    return { url: location.href, ...currentDocument(ignored), storage, databases, ...work };
  },
  /** Stops the document, and clears web storage and what else outlives a navigation within its tab. */
  freeze() {
    frozen = true;
    window.stop();
    if (window.origin !== "null") [localStorage, sessionStorage].forEach((area) => area.clear());
    if (window !== window.top) return;
    window.name = "";
    commands.leaveAddress();
  },
  /** From another address, going to a URL with a fragment loads a new document. */
  leaveAddress: () => History.prototype.replaceState.call(history, null, "", "?wmcp-reset"),
  goBack() {
    history.back();
    // Settling waits for this timer, by when the traversal has begun.
    setTimeout(() => {}, 100);
  },
  drainTasks,
  endLaterWork,
  shareTimeAmongCalls,
  stopSharingTime: () => void (callsShareTime = false),
  readElements,
  readUrl,
  readMemory,
  holdFrames,
  readServer,
  usableMatch,
  describeMatches,
  callThroughPage,
  cancelThroughPage,
  linkedData,
  latinSchemas,
  addCustom,
  removeCustom,
  describeElement,
  describePage,
  controlAt,
  focusedElement,
  describeControl,
  reach,
  boxOf,
  frameCorner,
  prepareFill,
  isFileInput,
  findText,
  route,
  goWithin,
  hasChangedDocument,
  describeLinks,
  valuesOf,
  idAttributes,
  spare,
  isInert,
  isHeavy,
  objectsToLeaving: () => !dispatchEvent(new Event("beforeunload", { cancelable: true })),
  idleSpan,
  startupSpan,
  waitingSign,
  submitForm,
  offeredValues,
  describeRegistry,
  asksForPassword,
  exportOrigin,
  restoreOrigin,
};

if (!(Symbol.for("wmcp") in window)) {
  installChanges();
  installTimers();
  installRequests();
  installMemory();
  installRegistry();
  installCalls();
  installForms();
  installUnseen();
  installRoute();
  installLinks();
  for (const name of LEAVING_EVENTS) {
    window.addEventListener(name, (event) => frozen && event.stopImmediatePropagation(), true);
  }
  /** @type {(name: string, args: unknown[]) => Promise<unknown>} */
  const run = async (name, args) => {
    isTakingSnapshot = name === "snapshot";
    native.queueMicrotask(() => (isTakingSnapshot = false));
    const result = (await commands[name](...args)) ?? null;
    if (result instanceof Element || result instanceof Unopened) return result;
    // Text crosses the protocol much faster than objects, unless the page has changed how arrays serialize.
    return "toJSON" in Array.prototype ? { result } : native.stringify(result);
  };
  Object.defineProperty(window, Symbol.for("wmcp"), { value: run });
}
