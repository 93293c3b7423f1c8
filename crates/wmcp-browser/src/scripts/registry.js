// Watches how the page registers its tools, for what the debugging protocol leaves out.

/** Chromium 156 crashes on a schema nested a little deeper than this, and drops deeper ones. */
const MAX_SCHEMA_DEPTH = 280;

const tellOfTools = takeBinding("wmcpTools");

/** @type {Map<string, { title?: string, schemaDropped?: string }>} */
const toolNotes = new Map();
/** Those that wmcp has been told of, as JSON by the name of their tool. @type {Map<string, string | undefined>} */
const outputSchemas = new Map();
/** How many promises that the page gave to `waitForToolsUntil` are pending. */
let promisesOfTools = 0;
/** @type {{ name: string, error: string, stack: string }[]} */
const rejectedRegistrations = [];
let legacyApiSought = false;

function installRegistry() {
  wrap(window.ModelContext?.prototype, "registerTool", (call, args) => {
    const [tool, options] = args;
    const name = String(tool?.name);
    const stack = new Error().stack ?? "";
    const isCustom = stack.includes("wmcp-custom:");
    removeCustom(name);
    noteTask();
    const schemaDropped = whyDropped(tool?.inputSchema);
    const title = typeof tool?.title === "string" ? tool.title : undefined;
    const outputSchema = asJson(tool?.outputSchema);
    const reject = (/** @type {unknown} */ error) => {
      // Aborting a registration, as React's strict mode does, is not a failure.
      if (!isCustom && !options?.signal?.aborted && rejectedRegistrations.length < 100) {
        rejectedRegistrations.push({ name, error: String(error), stack });
      }
      throw error;
    };
    try {
      /** @type {Record<string | symbol, unknown>} */
      const changes = Object.create(null);
      if (schemaDropped) changes.inputSchema = undefined;
      if (typeof tool?.execute === "function") {
        entryPoints.set(name, tool.execute);
        changes.execute = followed(tool.execute);
      }
      const safe =
        Object(tool) === tool ? new Proxy({}, { get: (_, key) => (key in changes ? changes : tool)[key] }) : tool;
      const result = call([safe, ...args.slice(1)]);
      const accept = (/** @type {unknown} */ value) => {
        toolNotes.set(name, { title, schemaDropped });
        if (outputSchemas.get(name) !== outputSchema) tellOfTools?.({ name, outputSchema });
        outputSchemas.set(name, outputSchema);
        return value;
      };
      return typeof result?.then === "function" ? result.then(accept, reject) : accept(result);
    } catch (error) {
      return reject(error);
    }
  });
  wrap(window.ModelContext?.prototype, "waitForToolsUntil", (call, args) => {
    const result = call(args);
    const settle = () => countPromiseOfTools(-1);
    countPromiseOfTools(1);
    native.Promise.resolve(args[0]).then(settle, settle);
    return result;
  });
  watchForLegacyApi();
}

/** @param {number} change */
function countPromiseOfTools(change) {
  promisesOfTools += change;
  tellOfTools?.({ morePromised: promisesOfTools > 0 });
}

/** @param {unknown} schema */
function asJson(schema) {
  try {
    return schema && typeof schema === "object" && !whyDropped(schema) ? native.stringify(schema) : undefined;
  } catch {
    // It refers to itself.
    return undefined;
  }
}

/** @param {unknown} schema */
function whyDropped(schema) {
  if (Array.isArray(schema)) return "it is an array, not an object";
  let level = [schema];
  const seen = new Set();
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > MAX_SCHEMA_DEPTH) return `it is nested more than ${MAX_SCHEMA_DEPTH} levels deep`;
    const fresh = level.filter((value) => value && typeof value === "object" && !seen.has(value) && seen.add(value));
    level = fresh.flatMap((value) => Object.values(/** @type {object} */ (value)));
  }
  return undefined;
}

/** Notices a look-up of `navigator.modelContext` while still answering that there is none. */
function watchForLegacyApi() {
  const notice = (/** @type {string | symbol} */ key) => (legacyApiSought ||= key === "modelContext");
  const watcher = new Proxy(
    {},
    {
      get: (target, key, receiver) => (notice(key), Reflect.get(target, key, receiver)),
      has: (target, key) => (notice(key), Reflect.has(target, key)),
    },
  );
  Object.setPrototypeOf(Navigator.prototype, watcher);
}

const asksForPassword = () => matching("input[type=password]").some(isVisible);

function describeRegistry() {
  const forms = [...document.querySelectorAll("form[toolname]")];
  for (const form of forms.filter((titled) => attribute(titled, "tooltitle"))) {
    toolNotes.set(attribute(form, "toolname"), { title: attribute(form, "tooltitle") });
  }
  const ownLegacy = Object.getOwnPropertyDescriptor(navigator, "modelContext");
  const adapter = Reflect.get(window, Symbol.for("wmcp.legacy"));
  const policy = Reflect.get(document, "featurePolicy");
  const isNative = Boolean(window.ModelContext) && document.modelContext instanceof window.ModelContext;
  return {
    notes: Object.fromEntries(toolNotes),
    rejected: rejectedRegistrations,
    legacySought: legacyApiSought || Boolean(ownLegacy),
    legacyTools: adapter ? [...adapter.names] : [],
    // This member follows the feature flag even where an insecure page hides the API.
    featureOn: "agentInvoked" in SubmitEvent.prototype || isNative,
    secure: window.isSecureContext,
    polyfilled:
      (Boolean(document.modelContext) && !isNative) || (Boolean(ownLegacy) && ownLegacy?.get !== adapter?.get),
    policyBlocked: Boolean(policy?.features().includes("tools")) && !policy.allowsFeature("tools"),
    undescribedForms: forms.filter((form) => !attribute(form, "tooldescription")).length,
    asksForPassword: asksForPassword(),
    contentType: document.contentType,
  };
}
