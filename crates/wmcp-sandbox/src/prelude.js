/**
 * Gives a script its globals, and starts it.
 * @param {(line: string) => void} send
 * @param {(patienceMs: number) => string | undefined} receive
 * @param {number} memoryMegabytes
 * @returns {() => boolean} To be called whenever the script waits. False once it has ended.
 */
function startScript(send, receive, memoryMegabytes) {
  /** @typedef {{ id: number, value: any, failure?: { message: string } }} Answer */
  const { parse, stringify } = JSON;
  /** @type {Map<number, (answer: Answer) => void>} */
  const waiting = new Map();
  /** Answers that came while the script waited for another. @type {Answer[]} */
  const early = [];
  /** @type {Map<number, { due: number, fire: () => void }>} */
  const timers = new Map();
  /** The tools of each page, as the host last told them. @type {Map<number, object[]>} */
  const toolsOf = new Map();
  /** @type {{ type: string, output?: unknown, error?: string } | undefined} */
  let ending;
  /** The promises that were rejected and that nothing has caught, with their reasons. */
  const uncaught = new Map();
  let lastId = 0;

  /** JSON would refuse or empty these. @type {(key: string, value: unknown) => unknown} */
  function portable(_, value) {
    if (value instanceof Promise) throw new TypeError("a promise was given in place of a value; put await before it");
    if (typeof value === "bigint" || value instanceof Error) return String(value);
    if (value instanceof Map) return Object.fromEntries(value);
    return value instanceof Set ? [...value] : value;
  }

  const tell = (/** @type {object} */ message) => send(stringify(message, portable));
  const asText = (/** @type {unknown} */ value) =>
    typeof value === "string" || value instanceof Error ? String(value) : String(stringify(value, portable));

  /**
   * @param {Answer} answer
   * @param {Error} error Made where the script asked, so that it has that line.
   */
  function valueOf({ value, failure }, error) {
    if (value?.tools) toolsOf.set(value.pageId, value.tools.map(withHiddenSchema));
    if (failure) throw Object.assign(error, failure);
    return value;
  }

  /** A script that returns a page's tools gets their signatures, which are shorter. @param {object} tool */
  function withHiddenSchema(tool) {
    return Object.defineProperty(tool, "inputSchema", { enumerable: false });
  }

  /** @param {object} request */
  async function ask(request) {
    const [id, error] = [++lastId, new Error()];
    tell({ type: "ask", id, ask: request });
    return valueOf(await new Promise((resolve) => waiting.set(id, resolve)), error);
  }

  /** @param {object} request */
  function askNow(request) {
    const id = ++lastId;
    tell({ type: "ask", id, ask: request });
    for (;;) {
      const answer = parse(receive(Infinity) ?? "");
      if (answer.id === id) return valueOf(answer, new Error());
      early.push(answer);
    }
  }

  /** @param {{ pageId: number }} page */
  function handleOf({ pageId }) {
    return {
      pageId,
      get tools() {
        return toolsOf.get(pageId);
      },
      /** @type {(name: string, input?: object) => Promise<unknown>} */
      async call(name, input) {
        if (typeof name !== "string") throw new TypeError("call takes the name of a tool, and its input");
        return (await ask({ type: "call", page: pageId, name, input: input ?? {} })).output;
      },
      close: () => ask({ type: "close", page: pageId }),
    };
  }

  const log = (/** @type {unknown[]} */ ...values) => tell({ type: "log", text: values.map(asText).join(" ") });
  Object.assign(globalThis, {
    open: async (/** @type {unknown} */ url) => handleOf(await ask({ type: "open", url: String(url) })),
    /** @param {number} pageId */
    page(pageId) {
      if (!Number.isSafeInteger(pageId) || pageId < 0) throw new TypeError("page takes a pageId, which is a number");
      return handleOf(askNow({ type: "page", page: pageId }));
    },
    /** @type {(handler: Function, ms?: number, ...args: unknown[]) => number} */
    setTimeout(handler, ms, ...args) {
      timers.set(++lastId, { due: Date.now() + (Number(ms) || 0), fire: () => handler(...args) });
      return lastId;
    },
    clearTimeout: (/** @type {number} */ id) => void timers.delete(id),
    console: { log, info: log, debug: log, warn: log, error: log, table: log },
  });
  // The engine calls this.
  Object.defineProperty(globalThis, "noteRejection", {
    /** @type {(promise: unknown, reason: unknown, isCaught: boolean) => unknown} */
    value: (promise, reason, isCaught) => (isCaught ? uncaught.delete(promise) : uncaught.set(promise, reason)),
  });

  // An id that a number cannot hold stays a string, so that it is not rounded unnoticed.
  JSON.parse = (text, reviver) => {
    const exact = (/** @type {string} */ token) =>
      /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
    const source = String(text);
    return parse(/\d{16}/.test(source) ? source.replace(/"(?:[^"\\]|\\.)*"|[-\d][\d.eE+-]*/g, exact) : source, reviver);
  };

  /** @param {any} thrown */
  function fail(thrown) {
    // With no memory left for an error, the engine throws null.
    const isOutOfMemory = thrown === null || thrown?.message === "out of memory";
    const cause = isOutOfMemory ? `the script used over ${memoryMegabytes} MB of memory` : asText(thrown);
    const line = /<input>:(\d+)/.exec(thrown?.stack ?? "")?.[1];
    const isMisuse = thrown instanceof SyntaxError || thrown?.message === "not a function";
    const usage = isMisuse
      ? '. Write plain JavaScript, like: const p = await open(url); return await p.call("name", {})'
      : "";
    ending = { type: "failed", error: `${cause}${line ? ` (line ${line})` : ""}${usage}` };
  }

  /** Waits for the next answer or timer, and passes it to the script. */
  function deliver() {
    const [id, timer] = [...timers].sort(([, a], [, b]) => a.due - b.due)[0] ?? [];
    if (!timer && waiting.size === 0) throw "the script waits for a promise that can never settle";
    const patience = timer ? Math.max(timer.due - Date.now(), 0) : Infinity;
    const answer = early.shift() ?? parse(receive(patience) ?? "null");
    if (answer) {
      waiting.get(answer.id)?.(answer);
      waiting.delete(answer.id);
    } else {
      timers.delete(id);
      timer.fire();
    }
  }

  /** Models also write the body in a fence, or a whole function. @param {string} code */
  async function run(code) {
    const body = code.replace(/^\s*```\w*([^]*)```\s*$/, "$1");
    const isFunction = /^\s*async\s*(\(\s*\)\s*=>|function\s*\()/.test(body);
    return (0, eval)(isFunction ? `(${body.replace(/;\s*$/, "")}\n)` : `(async () => {${body}\n})`)();
  }

  /** A script that returns without awaiting its calls still means them. One that gives nothing means its timers too. */
  function hasWorkLeft() {
    return ending?.type === "returned" && (waiting.size > 0 || (timers.size > 0 && ending.output === undefined));
  }

  run(parse(receive(Infinity) ?? "")).then((output) => (ending ??= { type: "returned", output }), fail);

  return () => {
    try {
      if (!ending || hasWorkLeft()) return (deliver(), true);
      if (ending.type === "returned") {
        if (uncaught.size > 0) throw uncaught.values().next().value;
        if (timers.size > 0) tell({ type: "warning", text: "The script returned before all its timers had run." });
      }
      tell(ending);
    } catch (thrown) {
      fail(thrown);
      tell(ending ?? {});
    }
    return false;
  };
}
