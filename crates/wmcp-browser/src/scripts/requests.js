// Carries ownership across requests and IndexedDB, and lists the requests of background work.

/** An answer that takes longer is a stream. */
const ANSWER_PATIENCE_MS = 500;

/** `METHOD url` of what background work sent while a call was observed. @type {string[]} */
let backgroundRequests = [];
/** Payloads that background work sent over WebSockets. @type {string[]} */
let backgroundFrames = [];
let ownRequests = 0;
/** Response bodies and database operations under way, with their owners. @type {Map<object, number>} */
const unfinished = new Map();

function installRequests() {
  wrap(window, "fetch", (call, args) => {
    const [resource, init] = args;
    const request = resource instanceof Request ? resource : null;
    const [method, owner] = [String(init?.method ?? request?.method ?? "GET"), currentOwner()];
    noteRequest(method, request?.url ?? resource);
    const sent = call(args);
    if (isObserved(owner) && !/^(GET|HEAD)$/i.test(method)) readAnswer(sent, owner);
    if (/^GET$/i.test(method)) noteFetched(sent, init?.headers ?? request?.headers);
    return keepScope(sent);
  });
  for (const reader of ["json", "text", "blob", "arrayBuffer", "formData"]) {
    wrap(Response.prototype, reader, (call, args) => keepScope(call(args)));
  }
  wrap(Navigator.prototype, "sendBeacon", (call, args) => (noteRequest("POST", args[0]), call(args)));
  wrap(XMLHttpRequest.prototype, "open", (call, args, request) => {
    targetOwners.set(request, currentOwner());
    noteRequest(args[0], args[1]);
    if (/^GET$/i.test(args[0])) noteOpened(request);
    return call(args);
  });
  wrap(XMLHttpRequest.prototype, "setRequestHeader", (call, args, request) => {
    headersOfReads.get(request)?.push([args[0], args[1]]);
    return call(args);
  });
  wrap(WebSocket.prototype, "send", (call, args) => {
    if (isBackgroundOfCall()) backgroundFrames.push(typeof args[0] === "string" ? args[0] : "");
    return call(args);
  });
  wrap(IDBFactory.prototype, "open", (call, args) => awaitEvents(call(args), ["success", "error", "blocked"]));
  for (const method of ["open", "deleteDatabase"]) {
    wrap(IDBFactory.prototype, method, (call, args) => {
      const request = call(args);
      request.addEventListener("success", forgetDatabases);
      return (forgetDatabases(), request);
    });
  }
  wrap(IDBDatabase.prototype, "transaction", (call, args) => {
    if (args[1] === "readwrite") forgetDatabases();
    return awaitEvents(call(args), ["complete", "abort"]);
  });
  for (const method of ["get", "getAll", "count", "openCursor", "add", "put", "delete", "clear"]) {
    wrap(IDBObjectStore.prototype, method, (call, args, store) => {
      const request = call(args);
      targetOwners.set(request, currentOwner());
      if (/^(add|put|delete|clear)$/.test(method)) noteWrite(store, request);
      return request;
    });
  }
  wrap(IDBCursor.prototype, "update", (call, args, { source }) => {
    const request = call(args);
    noteWrite(source.objectStore ?? source, request);
    return request;
  });
}

/**
 * DevTools has only the bodies that were read, and a page may ignore what a server says to its write.
 * @param {Promise<Response>} sent
 * @param {number} owner
 */
async function readAnswer(sent, owner) {
  const reading = {};
  try {
    const reader = (await sent).clone().body?.getReader();
    if (!reader) return;
    unfinished.set(reading, owner);
    const late = pause(ANSWER_PATIENCE_MS).then(() => ({ done: true }));
    while (!(await native.Promise.race([late, reader.read()])).done);
    reader.cancel().catch(() => {});
  } catch {
    // The page gets the same failure from its own promise.
  } finally {
    unfinished.delete(reading);
  }
}

function isBackgroundOfCall() {
  return observed !== BACKGROUND && currentOwner() !== observed;
}

/**
 * @param {unknown} method
 * @param {unknown} url
 */
function noteRequest(method, url) {
  if (isObserved(currentOwner())) ownRequests += 1;
  if (!isBackgroundOfCall()) return;
  const address = URL.parse(String(url), document.baseURI)?.href.split("#")[0];
  backgroundRequests.push(`${String(method).toUpperCase()} ${address}`);
}

/**
 * Lets whatever awaits `promise` run as the work that started it.
 * @param {Promise<unknown>} promise
 */
function keepScope(promise) {
  const own = childScope();
  if (own.depth > LOOP_DEPTH * 2 && own.owner === LOADING) own.owner = BACKGROUND;
  unfinished.set(promise, own.owner);
  return promise.finally(() => {
    unfinished.delete(promise);
    return frozen ? new native.Promise(() => {}) : runAs(own, noteActivity);
  });
}

/**
 * @param {EventTarget} operation
 * @param {string[]} endings
 */
function awaitEvents(operation, endings) {
  targetOwners.set(operation, currentOwner());
  unfinished.set(operation, currentOwner());
  for (const ending of endings) {
    operation.addEventListener(ending, () => unfinished.delete(operation) && noteActivity());
  }
  return operation;
}

function ownWorkPending() {
  return [...unfinished.values()].some(isObserved);
}
