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
  let lastId = 0;

  /** JSON would refuse or empty these. @type {(key: string, value: unknown) => unknown} */
  function portable(_, value) {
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
    console: { log, info: log, debug: log, warn: log, error: log },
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
    ending = { type: "failed", error: line ? `${cause} (line ${line})` : cause };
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

  const code = parse(receive(Infinity) ?? "");
  const run = async () => (0, eval)(`(async () => {${code}\n})`)();
  run().then((output) => (ending ??= { type: "returned", output }), fail);

  return () => {
    try {
      // A script that returns without awaiting its calls still means them.
      if (!ending || (ending.type === "returned" && waiting.size > 0)) return (deliver(), true);
      tell(ending);
    } catch (thrown) {
      fail(thrown);
      tell(ending ?? {});
    }
    return false;
  };
}
