// A `document.modelContext` that follows the WebMCP draft of 24 November 2026.
// wmcp joins this file and mock-forms.js into the script of `--runtime mock`, so they import nothing else.

import { offerForms } from "./mock-forms.js";

/** @typedef {import("./tool.js").Tool} Tool */

/**
 * What `getTools` gives, and `executeTool` takes. `window` is what Chromium 156 has for `source`.
 * @typedef {Omit<Tool, "execute"> & { origin: string, source: unknown, window: unknown }} ListedTool
 */

/** @typedef {{ listed: Omit<ListedTool, "window">, run(input: any, signal: AbortSignal): Promise<string> }} Entry */

const TOOL_NAME = /^[\w.-]{1,128}$/;
const HINTS = ["readOnlyHint", "untrustedContentHint", "consequentialHint", "debugging"];
/** The same in every frame. */
const ENTRIES = Symbol.for("wmcp.mock.entries");
/** Taken now, since a test may fake the timers later. */
const queueTask = setTimeout.bind(globalThis);
const nextTask = () => new Promise((resolve) => queueTask(resolve));

export class ModelContext extends EventTarget {
  /** @type {any} */
  #view;
  /** @type {Map<string, Entry>} */
  #entries = new Map();

  /** @param {object} [view] The window that it belongs to. */
  constructor(view = globalThis) {
    super();
    this.#view = view;
    Object.defineProperty(this, ENTRIES, { value: this.#entries });
    for (const type of ["toolchange", "toolactivated", "toolcancel"]) {
      const handlers = /** @type {any} */ (this);
      handlers[`on${type}`] = null;
      this.addEventListener(type, (event) => handlers[`on${type}`]?.(event));
    }
    if (this.#view.MutationObserver && this.#view.document?.forms) {
      offerForms(this.#view, (definition, execute) => this.#add(definition, execute));
    }
  }

  /**
   * @param {Tool} tool
   * @param {{ signal?: AbortSignal, exposedTo?: string[] }} [options]
   */
  async registerTool(tool, { signal, exposedTo = [] } = {}) {
    const { name, title, description, inputSchema, outputSchema, annotations, execute } = tool ?? {};
    if (name === undefined || description === undefined || typeof execute !== "function") {
      throw new TypeError("A tool needs a name, a description and an execute function.");
    }
    this.#checkPolicy();
    const invalid = (/** @type {string} */ message) => new DOMException(message, "InvalidStateError");
    if (this.#entries.has(String(name))) throw invalid("Duplicate tool name");
    if (!TOOL_NAME.test(name)) throw invalid("A tool's name has 1 to 128 letters, digits, _, - or .");
    if (description === "") throw invalid("A tool's description must not be empty");
    const definition = {
      name: String(name),
      title,
      description: String(description),
      inputSchema: copyOfSchema(inputSchema),
      outputSchema: copyOfSchema(outputSchema),
      annotations: annotations && Object.fromEntries(HINTS.map((hint) => [hint, Boolean(annotations[hint])])),
    };
    signal?.throwIfAborted();
    if (![...exposedTo].every(isTrustworthy)) throw new DOMException("exposedTo takes secure origins", "SecurityError");
    const remove = this.#add(definition, (input, signal) => execute(input, { signal }));
    signal?.addEventListener("abort", () => remove?.(), { once: true });
    await nextTask();
    signal?.throwIfAborted();
  }

  /**
   * The tools of this document and of the frames of its origin, by name.
   * @returns {Promise<ListedTool[]>}
   */
  async getTools() {
    this.#checkPolicy();
    await nextTask();
    const entries = this.#contexts().flatMap((context) => [...entriesOf(context).values()]);
    const copies = entries.map(({ listed: { source, ...rest } }) => ({
      ...JSON.parse(JSON.stringify(rest)),
      source,
      window: source,
    }));
    return copies.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
  }

  /**
   * Resolves to the reply as JSON text.
   * @param {Pick<ListedTool, "name"> & Partial<ListedTool>} tool
   * @param {object} [input]
   * @param {{ signal?: AbortSignal }} [options]
   */
  async executeTool(tool, input = {}, { signal } = {}) {
    if (typeof tool?.name !== "string") throw new TypeError("executeTool takes a tool from getTools().");
    if (!input || typeof input !== "object") throw new TypeError("A tool's input is an object.");
    const copy = JSON.parse(JSON.stringify(input));
    await nextTask();
    signal?.throwIfAborted();
    const view = /** @type {any} */ (tool.source ?? tool.window ?? this.#view);
    const entry = entriesOf(view === this.#view ? this : view.document.modelContext).get(tool.name);
    if (!entry) throw new DOMException(`There is no tool named ${tool.name}`, "NotFoundError");
    const call = new AbortController();
    const cancel = () => call.abort(signal?.reason);
    const unload = () => call.abort(new DOMException("The tool's document went away", "AbortError"));
    signal?.addEventListener("abort", cancel);
    if (view !== this.#view) view.addEventListener("pagehide", unload);
    try {
      return await entry.run(copy, call.signal);
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /**
   * A hint to the browser's own agent. wmcp heeds it; `getTools` does not.
   * @param {unknown} ready
   */
  waitForToolsUntil(ready) {
    Promise.resolve(ready).catch(() => {});
  }

  /**
   * Gives a function that removes the tool, or nothing if its name is taken.
   * @param {Omit<Tool, "execute">} definition
   * @param {(input: any, signal: AbortSignal) => unknown} execute
   */
  #add(definition, execute) {
    const { name } = definition;
    if (this.#entries.has(name)) return undefined;
    const tell = (/** @type {string} */ type) => this.dispatchEvent(Object.assign(new Event(type), { toolName: name }));
    /** @type {Entry["run"]} */
    const run = (input, signal) =>
      new Promise((resolve, reject) => {
        signal.addEventListener("abort", () => (reject(signal.reason), queueTask(() => tell("toolcancel"))));
        tell("toolactivated");
        (async () => serialized(await execute(input, signal)))().then(resolve, (cause) => {
          if (cause?.cancelsCall) tell("toolcancel");
          const kind = cause?.cancelsCall ? "AbortError" : "OperationError";
          reject(Object.assign(new DOMException(String(cause), kind), { cause }));
        });
      });
    const origin = this.#view.location?.origin ?? "null";
    const changed = () =>
      queueTask(() => this.#contexts().forEach((one) => one.dispatchEvent(new Event("toolchange"))));
    this.#entries.set(name, { listed: { ...definition, origin, source: this.#view }, run });
    changed();
    return () => void (this.#entries.delete(name), changed());
  }

  /** Those of the frames that this one can reach, its own included. */
  #contexts() {
    /** @type {(view: any) => EventTarget[]} */
    const within = (view) => {
      const below = Array.from({ length: view.length }, (_, index) => view[index]).flatMap(within);
      try {
        return view.document.modelContext?.[ENTRIES] ? [view.document.modelContext, ...below] : below;
      } catch {
        return below;
      }
    };
    return [...new Set([...(this.#view.top ? within(this.#view.top) : []), this])];
  }

  #checkPolicy() {
    const policy = this.#view.document?.featurePolicy;
    if (policy?.features().includes("tools") && !policy.allowsFeature("tools")) {
      throw new DOMException("The permissions policy forbids tools here", "NotAllowedError");
    }
  }
}

/**
 * Puts a new, empty mock at `document.modelContext`. Where there is no `document`, as in Node, it makes a bare one.
 * @param {any} [view]
 */
export function installMock(view = globalThis) {
  const context = new ModelContext(view);
  view.document ??= {};
  Object.defineProperty(view.document, "modelContext", { value: context, configurable: true });
  Object.defineProperty(view, "ModelContext", { value: ModelContext, configurable: true, writable: true });
  return context;
}

/**
 * @param {EventTarget} context
 * @returns {Map<string, Entry>}
 */
function entriesOf(context) {
  return Reflect.get(context, ENTRIES);
}

/** @param {unknown} value */
function serialized(value) {
  const text = JSON.stringify(value);
  if (text === undefined) throw new TypeError(`${typeof value} has no JSON form`);
  return text;
}

/** @param {unknown} schema */
function copyOfSchema(schema) {
  if (schema === undefined) return undefined;
  if (Object(schema) !== schema) throw new TypeError("A schema is an object.");
  return JSON.parse(serialized(schema));
}

/** @param {string} origin */
function isTrustworthy(origin) {
  return /^(https:\/\/|wss:\/\/|http:\/\/(([\w.-]+\.)?localhost|127(\.\d+){3}|\[::1\])(:\d+)?(\/|$))/i.test(origin);
}
