// What the benchmarks share: a site, a bare CDP client and a bare MCP client.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1";
export const folder = mkdtempSync(join(tmpdir(), "wmcp-bench-"));
export const env = { ...process.env, WMCP_HOME: folder, WMCP_OFFLINE: "1" };
process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/**
 * @param {number | undefined} pid
 * @param {"VmHWM" | "VmRSS"} figure The peak, or the present.
 */
export function megabytes(pid, figure) {
  const kilobytes = new RegExp(`${figure}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return Math.round(Number(kilobytes) * 0.01024) / 10;
}

/**
 * Serves a page of this folder at every path, and gives the origin.
 * @param {string} name
 */
export function serve(name) {
  const page = readFileSync(new URL(name, import.meta.url));
  return listen((_, response) => response.writeHead(200, { "content-type": "text/html" }).end(page));
}

/**
 * Answers on a free port of loopback, and gives the origin.
 * @param {import("node:http").RequestListener} answer
 */
export async function listen(answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/**
 * JSON messages over a pair of streams. `next` waits for an answer by id, or for an event by name.
 * @param {import("node:stream").Writable} output
 * @param {import("node:stream").Readable} input
 * @param {string} separator
 */
export function channel(output, input, separator) {
  /** @type {Map<number | string, (message: any) => void>} */
  const waiting = new Map();
  let [rest, lastId] = ["", 0];
  input.setEncoding("utf8").on("data", (chunk) => {
    const texts = (rest + chunk).split(separator);
    rest = texts.pop() ?? "";
    for (const message of texts.map((text) => JSON.parse(text))) {
      waiting.get(message.id ?? message.method)?.(message);
      waiting.delete(message.id ?? message.method);
    }
  });
  /** @type {(key: number | string) => Promise<any>} */
  const next = (key) => new Promise((resolve) => waiting.set(key, resolve));
  /** @type {(message: object) => Promise<any>} */
  const send = async (message) => {
    output.write(JSON.stringify({ id: ++lastId, ...message }) + separator);
    return (await next(lastId)).result;
  };
  return { next, send };
}

/** @param {string} chrome */
export function launch(chrome) {
  const flags =
    "--headless --remote-debugging-pipe --no-startup-window --enable-features=WebMCP --disable-background-networking --disable-component-update".split(
      " ",
    );
  flags.push(
    `--user-data-dir=${mkdtempSync(join(folder, "profile-"))}`,
    OFFLINE,
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  );
  const child = spawn(chrome, flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  const [, , , commands, replies] = /** @type {any[]} */ (child.stdio);
  const { next, send } = channel(commands, replies, "\0");
  /**
   * Loads a page in a new context, and gives a way to call its tools and one to close it.
   * @param {string} url
   */
  async function open(url) {
    const context = await send({ method: "Target.createBrowserContext" });
    const { targetId } = await send({ method: "Target.createTarget", params: { url: "about:blank", ...context } });
    const { sessionId } = await send({ method: "Target.attachToTarget", params: { targetId, flatten: true } });
    await Promise.all(["WebMCP.enable", "Page.enable"].map((method) => send({ sessionId, method })));
    await Promise.all([
      next("WebMCP.toolsAdded"),
      next("Page.loadEventFired"),
      send({ sessionId, method: "Page.navigate", params: { url } }),
    ]);
    /** @type {(toolName: string, input: object) => Promise<any>} */
    const call = async (toolName, input) => {
      const invoke = { sessionId, method: "WebMCP.invokeTool", params: { frameId: targetId, toolName, input } };
      return (await Promise.all([next("WebMCP.toolResponded"), send(invoke)]))[0].params.output;
    };
    return { call, close: () => send({ method: "Target.disposeBrowserContext", params: context }) };
  }
  return { open, end: () => (commands.end(), once(child, "exit")) };
}

/**
 * Starts an MCP server, and shakes hands.
 * @param {string[]} command
 * @param {Record<string, string>} [variables]
 */
export async function connect([program, ...args], variables) {
  const child = spawn(program, args, { env: { ...env, ...variables }, stdio: ["pipe", "pipe", "ignore"] });
  const { send } = channel(child.stdin, child.stdout, "\n");
  /** @type {(method: string, params: object) => Promise<any>} */
  const request = (method, params) => send({ jsonrpc: "2.0", method, params });
  const { instructions = "" } = await request("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "bench", version: "1" },
  });
  child.stdin.write('{"jsonrpc":"2.0","method":"notifications/initialized"}\n');
  /** @type {(name: string, input: object) => Promise<any>} */
  const call = async (name, input) => {
    const result = await request("tools/call", { name, arguments: input });
    if (!result || result.isError) throw new Error(`${name} failed: ${JSON.stringify(result)}`);
    return result;
  };
  return { child, instructions, request, call, end: () => (child.stdin.end(), once(child, "exit")) };
}
