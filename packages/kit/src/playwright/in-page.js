// Functions that Playwright runs in the page. Each is sent as text, so it uses nothing outside itself.
// They set no timers, since a test may have stopped the page's clock.

/**
 * What `watchRegistrations` has learnt in a document.
 * @typedef {object} Notes
 * @property {Map<string, object>} outputSchemas
 * @property {{ tool: string, message: string }[]} throws
 * @property {number} pendingWaits
 */

/** Notes what a browser keeps from `getTools` and `executeTool`: output schemas, what a tool threw, and waits. */
export function watchRegistrations() {
  const prototype = Reflect.get(globalThis, "ModelContext")?.prototype;
  const key = Symbol.for("wmcp-kit");
  if (!prototype || key in globalThis) return;
  /** @type {Notes} */
  const notes = { outputSchemas: new Map(), throws: [], pendingWaits: 0 };
  Object.defineProperty(globalThis, key, { value: notes });
  const { registerTool, waitForToolsUntil } = prototype;

  /** @param {any} thrown */
  function describe(thrown) {
    try {
      return thrown instanceof Error || typeof thrown !== "object" ? String(thrown) : JSON.stringify(thrown);
    } catch {
      return "a value with no text";
    }
  }

  prototype.registerTool = function (/** @type {any} */ tool, /** @type {unknown[]} */ ...rest) {
    if (typeof tool?.execute !== "function") return registerTool.call(this, tool, ...rest);
    const { name, execute, outputSchema } = tool;
    const watchedExecute = async (/** @type {unknown[]} */ ...args) => {
      try {
        return await execute(...args);
      } catch (thrown) {
        notes.throws.push({ tool: name, message: describe(thrown) });
        throw thrown;
      }
    };
    // A copy would lose the members that a class gives the tool.
    const watched = new Proxy({}, { get: (_, member) => (member === "execute" ? watchedExecute : tool[member]) });
    return Promise.resolve(registerTool.call(this, watched, ...rest)).then(() => {
      notes.outputSchemas.set(name, outputSchema);
    });
  };

  if (!waitForToolsUntil) return;
  prototype.waitForToolsUntil = function (/** @type {unknown} */ ready) {
    waitForToolsUntil.call(this, ready);
    notes.pendingWaits++;
    Promise.allSettled([ready]).then(() => notes.pendingWaits--);
  };
}

/** This document's own tools, as JSON text, or why it can have none. */
export async function readTools() {
  /** @type {Notes | undefined} */
  const notes = Reflect.get(globalThis, Symbol.for("wmcp-kit"));
  const isBusy = document.readyState !== "complete" || Boolean(notes?.pendingWaits);
  const context = Reflect.get(document, "modelContext");
  if (!context) return { json: "[]", isBusy, obstacle: isSecureContext ? "feature-off" : "insecure-page" };
  /** @type {any[]} */
  let listed;
  try {
    listed = await context.getTools();
  } catch (error) {
    return { json: "[]", isBusy, obstacle: String(error) };
  }
  const formNames = [...document.querySelectorAll("form[toolname]")].map((form) => form.getAttribute("toolname"));
  const tools = listed
    .filter((tool) => (tool.source ?? tool.window ?? window) === window)
    .map((tool) => ({
      name: tool.name,
      title: tool.title || undefined,
      description: tool.description,
      inputSchema: tool.inputSchema ?? undefined,
      outputSchema: tool.outputSchema ?? notes?.outputSchemas.get(tool.name),
      annotations: tool.annotations ?? {},
      kind: formNames.includes(tool.name) ? "declarative" : "imperative",
      frame: location.href,
    }));
  return { json: JSON.stringify(tools), isBusy, obstacle: undefined };
}

/**
 * Starts a call, and gives the means to follow it.
 * @param {{ name: string, json: string }} call
 */
export async function startCall({ name, json }) {
  /** @type {Notes["throws"]} */
  const throws = Reflect.get(globalThis, Symbol.for("wmcp-kit"))?.throws ?? [];
  const context = /** @type {any} */ (document).modelContext;
  /** @type {any[]} */
  const listed = await context.getTools();
  const tool = listed.find((tool) => tool.name === name && (tool.source ?? tool.window ?? window) === window);
  const form = [...document.querySelectorAll("form")].find((form) => form.getAttribute("toolname") === name);
  const controls = form ? [...document.querySelectorAll("button, input")] : [];
  const submitter = /** @type {HTMLInputElement[]} */ (controls).find(
    (control) => control.form === form && ["submit", "image"].includes(control.type),
  );
  const canceller = new AbortController();
  const activated = new Promise((resolve) => {
    context.addEventListener("toolactivated", (/** @type {any} */ event) => event.toolName === name && resolve(true));
  });
  const earlierThrows = new Set(throws);

  /** @returns {Promise<{ text?: string | null, error?: string }>} */
  async function execute() {
    if (!tool) return { error: "the page has just unregistered it" };
    try {
      return { text: await context.executeTool(tool, JSON.parse(json), { signal: canceller.signal }) };
    } catch (error) {
      // Overlapping calls of one tool are rejected in the order of their throws.
      const own = throws.findIndex((thrown) => thrown.tool === name && !earlierThrows.has(thrown));
      return { error: own < 0 ? String(error) : throws.splice(own, 1)[0].message };
    }
  }

  const waitsForPerson = Boolean(form && !form.hasAttribute("toolautosubmit"));
  return { ending: execute(), activated, canceller, submitter, waitsForPerson };
}

/** The document that a call has led to. Its JSON-LD blocks are what Chromium gives an agent as the reply. */
export function readArrival() {
  const [entry] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const blocks = [...document.querySelectorAll('script[type="application/ld+json"]')];
  return {
    hasLoaded: location.protocol !== "chrome-error:",
    status: entry?.responseStatus ?? 0,
    blocks: blocks.map((block) => block.textContent ?? ""),
  };
}
