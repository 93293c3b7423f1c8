// Bare JSON-RPC: the revisions, the HTTP guards and the end of the process.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { POSIX_ONLY, STATELESS, descendants, eventually, site, start, startHttp } from "./support.mjs";

/** Every line of standard output must be a message. */
function speak(child) {
  const messages = [];
  createInterface(child.stdout).on("line", (line) => messages.push(JSON.parse(line)));
  let lastId = 0;
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const request = async (method, params) => {
    const id = ++lastId;
    send({ id, method, params });
    await eventually(`${method} is answered`, () => messages.some((message) => message.id === id));
    const { result, error } = messages.find((message) => message.id === id);
    return result ?? assert.fail(JSON.stringify(error));
  };
  return { messages, send, request };
}

const hello = (protocolVersion) => ({ protocolVersion, capabilities: {}, clientInfo: { name: "test", version: "1" } });

test("each revision with a handshake is answered before any browser starts", async (t) => {
  const place = await site(t);
  for (const revision of ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]) {
    const child = start(place, ["--url", `${place.origin}/relay.html`, "--verbose"]);
    const { protocolVersion, capabilities } = await speak(child).request("initialize", hello(revision));
    assert.deepEqual([protocolVersion, capabilities.tools.listChanged, descendants(child.pid)], [revision, true, []]);
  }
});

test("2026-07-28 has no handshake, a list that never changes, and a yes that holds once", async (t) => {
  const place = await site(t);
  const { messages, send, request } = speak(start(place));
  const _meta = STATELESS;
  const call = (name, input, more) => request("tools/call", { _meta, name, arguments: input, ...more });
  const heard = (method) => eventually(method, () => messages.some((message) => message.method === method));
  assert.ok((await request("server/discover", { _meta })).supportedVersions.includes("2026-07-28"));
  send({ id: "listen", method: "subscriptions/listen", params: { _meta, notifications: { toolsListChanged: true } } });
  await heard("notifications/subscriptions/acknowledged");
  const listed = await request("tools/list", { _meta });
  await call("open_page", { url: `${place.origin}/relay.html` });
  assert.deepEqual(await request("tools/list", { _meta }), listed);
  assert.ok(!messages.some(({ method }) => method === "notifications/tools/list_changed"));

  const ask = async (input) => {
    const { requestState, inputRequests } = await call("webmcp_tool_pay", input);
    assert.equal(inputRequests.confirm.method, "elicitation/create");
    return { requestState, inputResponses: { confirm: { action: "accept", content: {} } } };
  };
  const yes = await ask({ cents: 1 });
  assert.deepEqual((await call("webmcp_tool_pay", { cents: 1 }, yes)).structuredContent.output, { paid: 1 });
  assert.equal((await call("webmcp_tool_pay", { cents: 1 }, yes)).resultType, "input_required");
  assert.equal((await call("webmcp_tool_pay", { cents: 900 }, await ask({ cents: 1 }))).resultType, "input_required");

  const code = `const shop = page(1);
    const { rows } = await shop.call("add_tea", { tea: "green", qty: 1 });
    return [rows, await shop.call("pay"), await shop.call("pay")];`;
  const resume = ({ requestState }) => call("webmcp_run_script", { code }, { ...yes, requestState });
  const asked = await call("webmcp_run_script", { code });
  const done = await resume(await resume(asked));
  assert.deepEqual(done.structuredContent.output, [1, { paid: 2 }, { paid: 3 }]);
  assert.match((await resume(asked)).structuredContent.error, /not run again/);
});

test("every request is answered, however it is broken", async (t) => {
  const child = start(await site(t));
  const { messages, request } = speak(child);
  await request("initialize", hello("2025-06-18"));
  const search = (id, query) =>
    `{"method":"tools/call","params":{"name":"webmcp_search_registry","arguments":{"query":${query}}},"jsonrpc":"2.0","id":"${id}"}`;
  const queries = {
    half: '"label \\ud83d"',
    huge: "1e999",
    deep: "[".repeat(200) + "]".repeat(200),
    long: `"${"a".repeat(17 << 20)}"`,
  };
  child.stdin.end(
    Object.entries(queries)
      .map(([id, query]) => search(id, query))
      .join("\r\n"),
  );
  await eventually("all are answered", () => messages.length === 5);
  const { half, huge, deep, long } = Object.fromEntries(messages.map((message) => [message.id, message]));
  assert.equal(half.result.structuredContent.query, "label \ufffd");
  assert.deepEqual(
    [huge.error.code, deep.result.isError, long.error.message],
    [-32700, true, "the message is over 16 MB"],
  );
});

test("HTTP needs the token and its own origin", async (t) => {
  const { url, token } = await startHttp(await site(t));
  const status = async (more) => {
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream", ...more };
    const response = await fetch(url, {
      method: "POST",
      headers,
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params: hello("2025-06-18") }),
    });
    await response.body.cancel();
    return response.status;
  };
  const authorization = `Bearer ${token}`;
  const tried = [
    {},
    { authorization: "Bearer guess" },
    { authorization, origin: "http://localhost:1" },
    { authorization, origin: "null" },
    { authorization },
  ];
  assert.deepEqual(await Promise.all(tried.map(status)), [401, 401, 403, 403, 200]);
});

for (const ending of ["EOF", "SIGTERM", "SIGKILL"]) {
  test(`after ${ending} no browser is left, and what was acknowledged is kept`, POSIX_ONLY, async (t) => {
    const place = await site(t, { fullBrowser: true });
    const child = start(place);
    const { send, request } = speak(child);
    await request("initialize", hello("2025-11-25"));
    send({ method: "notifications/initialized" });
    await request("tools/call", { name: "open_page", arguments: { url: `${place.origin}/relay.html` } });
    send({ id: "slow", method: "tools/call", params: { name: "webmcp_tool_wait", arguments: { ms: 100_000 } } });
    await request("tools/call", { name: "webmcp_tool_get_state" });
    const browser = descendants(child.pid).map(String);
    assert.ok(browser.length > 0);
    if (ending === "EOF") child.stdin.end();
    else child.kill(ending);
    const living = () =>
      execFileSync("ps", ["-eo", "pid=,stat="], { encoding: "utf8" })
        .split("\n")
        .map((row) => row.trim().split(/\s+/));
    await eventually(
      "the browser is gone",
      () => !living().some(([pid, state]) => browser.includes(pid) && !state.startsWith("Z")),
    );
    assert.equal(place.cli("registry", "stats").totalUseCount, 1);
  });
}
