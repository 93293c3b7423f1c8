// Lists and calls this frame's tools as an in-page agent would, and reports the events of calls.

const [tellRoute, tellToolEvent] = ["wmcpRoute", "wmcpToolEvent"].map(takeBinding);
/** Chromium answers for a form as soon as it is submitted, a moment before the next page is asked for. */
const FORM_NAVIGATION_MS = 1000;

/** @type {Map<string, AbortController>} */
const routedCalls = new Map();
/** The definitions that wmcp knows, as text by name. @type {Map<string, string>} */
let routedTools = new Map();
const announcement = { isUnderWay: false, isOutdated: false };

function installRoute() {
  const context = (tellRoute || tellToolEvent) && document.modelContext;
  if (!context) return;
  for (const type of tellToolEvent ? ["toolactivated", "toolcancel"] : []) {
    context.addEventListener(type, (/** @type {any} */ event) => tellToolEvent({ type, tool: event.toolName }));
  }
  if (!tellRoute) return;
  context.addEventListener("toolchange", announceTools);
  document.addEventListener("DOMContentLoaded", announceTools);
}

async function ownTools() {
  const tools = (await document.modelContext?.getTools().catch(() => [])) ?? [];
  return tools.filter((tool) => (tool.source ?? tool.window) === window);
}

/** @param {string} name */
function formNamed(name) {
  return [...document.querySelectorAll("form")].find((form) => attribute(form, "toolname") === name);
}

/** @param {unknown} value */
function parsedIfJson(value) {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

/** Each registration fires an event, and each list holds all tools, so only one list is made at a time. */
async function announceTools() {
  announcement.isOutdated = true;
  if (announcement.isUnderWay) return;
  announcement.isUnderWay = true;
  try {
    while (announcement.isOutdated) {
      announcement.isOutdated = false;
      await tellToolChanges();
    }
  } finally {
    announcement.isUnderWay = false;
  }
}

async function tellToolChanges() {
  const definitions = (await ownTools()).map(({ name, description, inputSchema, annotations }) => {
    const form = formNamed(name);
    const hints = { ...annotations, autosubmit: form?.matches("[toolautosubmit]") };
    const kind = form ? "declarative" : "imperative";
    return { name, description, inputSchema: parsedIfJson(inputSchema), annotations: hints, kind };
  });
  const known = routedTools;
  routedTools = new Map(definitions.map((tool) => [tool.name, native.stringify(tool)]));
  tellRoute({ type: "removed", names: [...known.keys()].filter((name) => !routedTools.has(name)) });
  tellRoute({ type: "added", tools: definitions.filter(({ name }) => known.get(name) !== routedTools.get(name)) });
}

/**
 * @param {string} id
 * @param {string} name
 * @param {string} input
 */
async function callThroughPage(id, name, input) {
  const [call, isForm] = [new AbortController(), Boolean(formNamed(name))];
  routedCalls.set(id, call);
  try {
    const tool = (await ownTools()).find((listed) => listed.name === name);
    if (!tool) throw new DOMException(`getTools() has no ${name}`, "NotFoundError");
    const reply = await document.modelContext?.executeTool(tool, JSON.parse(input), { signal: call.signal });
    if (reply === null && isForm) await pause(FORM_NAVIGATION_MS);
    // The specification quotes a string and Chromium does not. Over the protocol, JSON in a string is read too.
    tellRoute({ type: "returned", id, output: parsedIfJson(parsedIfJson(reply)) });
  } catch (/** @type {any} */ error) {
    const type = call.signal.aborted || error?.name === "AbortError" ? "cancelled" : isForm ? "failed" : "threw";
    tellRoute({ type, id, error: error?.name === "OperationError" ? error.message : String(error) });
  } finally {
    routedCalls.delete(id);
  }
}

/** @param {string} id */
function cancelThroughPage(id) {
  routedCalls.get(id)?.abort();
}

/** What Chromium gives as the reply of a call that led to this document. */
function linkedData() {
  const blocks = [...document.querySelectorAll('script[type="application/ld+json"]')];
  return blocks.map((block) => parsedIfJson(block.textContent)).filter((block) => typeof block !== "string");
}

/** The schemas that Chromium cannot send over the protocol, by the name of their tool. */
async function latinSchemas() {
  const schemas = (await ownTools()).map(({ name, inputSchema }) => [name, parsedIfJson(inputSchema)]);
  return Object.fromEntries(schemas.filter(([, schema]) => /[\x80-\xff]/.test(native.stringify(schema) ?? "")));
}
