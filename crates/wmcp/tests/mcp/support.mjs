// A site, a relay and the official SDK's client, for one test.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const isWindows = process.platform === "win32";
const target = process.env.CARGO_TARGET_DIR ?? here("../../../../target");
export const WMCP = process.env.WMCP ?? join(target, "debug", isWindows ? "wmcp.exe" : "wmcp");

/** The options of a test that needs signals, `ps` or a POSIX shell. */
export const POSIX_ONLY = { skip: isWindows };

// Its wrapper is a shell script.
const hasHeadlessShell =
  !isWindows &&
  process.env.PATH.split(delimiter)
    .flatMap((folder) => [join(folder, "chrome-headless-shell"), join(folder, "chromium-headless-shell")])
    .some((path) => existsSync(path));

/** The variables of a wmcp that keeps its data in `home`. The browser is chosen as in `cli/browser.rs`. */
export function environment(home, { fullBrowser = false } = {}) {
  const browser = hasHeadlessShell && !fullBrowser ? { WMCP_CHROME: here("../../../../scripts/light-browser.sh") } : {};
  return { ...browser, ...process.env, WMCP_HOME: home, WMCP_OFFLINE: "1" };
}

export async function eventually(what, holds) {
  for (let tries = 0; tries < 600; tries++) {
    if (await holds()) return;
    await sleep(50);
  }
  assert.fail(`gave up waiting until ${what}`);
}

/** The fixtures on loopback, and a folder for the relay's data. Both end with the test. */
export async function site(t, options) {
  const requests = [];
  const server = createServer((request, response) => {
    const url = new URL(request.url, "http://site");
    requests.push(`${request.headers.host}${url.pathname}`);
    if (url.pathname === "/redirect") return response.writeHead(302, { location: url.searchParams.get("to") }).end();
    if (url.pathname === "/strict") response.setHeader("content-security-policy", "default-src 'none'");
    if (url.pathname === "/strict") return response.end("<!doctype html><ul></ul>");
    if (url.pathname === "/session") response.setHeader("set-cookie", `id=${url.searchParams.get("id")}; HttpOnly`);
    if (url.pathname === "/session") return response.end("Signed in");
    if (url.pathname === "/api/me")
      return response.writeHead(/id=ada/.test(request.headers.cookie) ? 200 : 401).end("{}");
    if (url.pathname === "/quiet") return response.writeHead(204).end();
    if (url.pathname === "/api/orders") return response.end("order 7");
    try {
      const body = readFileSync(here(`../fixtures${url.pathname}`));
      response
        .writeHead(200, { "content-type": url.pathname.endsWith(".js") ? "text/javascript" : "text/html" })
        .end(body);
    } catch {
      response.writeHead(404, { "content-type": "text/html" }).end("Not found");
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const home = mkdtempSync(join(tmpdir(), "wmcp-test-"));
  const endings = [];
  t.after(async () => {
    for (const end of endings.reverse()) await end();
    server.closeAllConnections();
    server.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  const { port } = server.address();
  const env = { ...environment(home, options), DISPLAY: "", WAYLAND_DISPLAY: "" };
  const cli = (...args) => JSON.parse(execFileSync(WMCP, [...args, "--json"], { env }));
  return { origin: `http://127.0.0.1:${port}`, port, home, env, requests, cli, endings };
}

/** A relay as a bare process, which ends with the test. */
export function start({ env, endings }, flags = []) {
  const child = spawn(WMCP, ["relay", "--headless", ...flags], { env });
  const exited = once(child, "exit");
  endings.push(() => (child.kill(), exited));
  return child;
}

export async function startHttp(place, flags = []) {
  const [line] = await once(createInterface(start(place, ["--http", ...flags]).stderr), "line");
  return JSON.parse(line);
}

/** `answer` plays the person. Without it the client cannot elicit. `http` is true, or a relay that runs already. */
export async function connect(place, { flags = [], http = false, answer, launcher = [] } = {}) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: answer ? { elicitation: {} } : {} });
  const agent = { client, listChanges: 0, questions: [] };
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => agent.listChanges++);
  if (answer)
    client.setRequestHandler(ElicitRequestSchema, ({ params }) => (agent.questions.push(params.message), answer()));
  if (http) {
    const { url, token } = http.url ? http : await startHttp(place, flags);
    agent.transport = new StreamableHTTPClientTransport(new URL(url), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    });
    await client.connect(agent.transport);
  } else {
    const [command, ...args] = [...launcher, WMCP, "relay", "--headless", ...flags];
    const transport = new StdioClientTransport({ command, args, env: place.env });
    await client.connect(transport);
    agent.pid = transport.pid;
  }
  place.endings.push(() => client.close());
  agent.call = (name, input = {}, options) =>
    client.callTool({ name, arguments: input }, undefined, {
      timeout: Number(process.env.WMCP_TEST_TIMEOUT ?? 60_000),
      ...options,
    });
  agent.names = async () => (await client.listTools()).tools.map(({ name }) => name);
  /** The data of a call that must succeed, or its text if it has none. */
  agent.ok = async (name, input) => {
    const result = await agent.call(name, input);
    assert.ok(!result.isError, result.content[0].text);
    return result.structuredContent ?? result.content[0].text;
  };
  agent.fails = async (name, input, pattern) => {
    const result = await agent.call(name, input);
    assert.equal(result.isError, true, result.content[0].text);
    assert.match(result.structuredContent.error, pattern);
    return result.structuredContent;
  };
  agent.script = (code, more) => agent.ok("webmcp_run_script", { code, ...more });
  agent.uid = async (name) =>
    new RegExp(`uid=(\\S+) (?!StaticText|Root)\\w+ "${name}"`).exec(await agent.ok("chrome_take_snapshot"))[1];
  return agent;
}

/** The `_meta` of a request in the revision that has no sessions. */
export const STATELESS = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
  "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
};

/** The live processes that descend from `pid`. */
export function descendants(pid) {
  const onWindows = "Get-CimInstance Win32_Process | ForEach-Object { $_.ProcessId, $_.ParentProcessId -join ' ' }";
  const [program, ...args] = isWindows
    ? ["powershell", "-NoProfile", "-Command", onWindows]
    : ["ps", "-eo", "pid=,ppid="];
  const rows = execFileSync(program, args, { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((row) => row.trim().split(/\s+/).map(Number));
  const under = (parent) => rows.filter(([, ppid]) => ppid === parent).flatMap(([child]) => [child, ...under(child)]);
  return under(pid);
}
