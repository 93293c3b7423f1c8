// Clients that share one relay over HTTP.

import assert from "node:assert/strict";
import { test } from "node:test";

import { STATELESS, connect, eventually, site, startHttp } from "./support.mjs";

test("each session has its own tabs, selection and results", async (t) => {
  const place = await site(t);
  const http = await startHttp(place, ["--max-output", "1000"]);
  const [a, b] = [await connect(place, { http }), await connect(place, { http })];
  const url = (list) => `${place.origin}/agents.html?list=${list}`;
  const add = async (agent, more) =>
    (await agent.ok("webmcp_call_tool", { name: "add_item", input: { text: "tea" }, ...more })).output.addedTo;

  const { pageId } = await a.ok("open_page", { url: url("A") });
  assert.ok(!(await b.names()).includes("webmcp_tool_add_item"));
  await b.ok("chrome_new_page", { url: url("B") });
  assert.deepEqual([await add(a), await add(b)], ["A", "B"]);
  assert.doesNotMatch(await b.ok("chrome_list_pages"), /list=A/);
  await b.fails("webmcp_call_tool", { name: "list_items", pageId }, /no page/);
  await b.fails("webmcp_run_script", { code: `return page(${pageId}).call("list_items")` }, /no page/);
  await b.fails("webmcp_read_result", { resultId: (await a.ok("webmcp_tool_list_rows")).resultId }, /no result/);

  await a.ok("chrome_new_page", { url: url("C") });
  assert.deepEqual([await add(a), await add(a, { pageId })], ["C", "A"]);
  assert.equal((await a.ok("webmcp_tool_add_item", { text: "tea", pageId })).output.addedTo, "A");
  await a.fails("webmcp_call_tool", { name: "list_items", page_id: pageId }, /Did you mean `pageId`/);
  assert.match((await a.ok("webmcp_tool_add_item", { text: "tea", size: 2 })).warnings[0], /"size"/);

  await a.ok("webmcp_tool_sign", { who: "Ada" });
  const clicked = await a.ok("chrome_click", { uid: await a.uid("Sign") });
  assert.equal((await b.ok("webmcp_list_tools")).finishedCalls, undefined);
  assert.match(clicked + JSON.stringify(await a.ok("webmcp_list_tools")), /finishedCalls.*Ada/);
  assert.equal((await b.ok("webmcp_search_registry", { query: "half \ud83d" })).query, "half \ufffd");
});

test("a session's tabs close with it", async (t) => {
  const place = await site(t);
  const agent = await connect(place, { http: true, flags: ["--allow-scripts"] });
  await agent.ok("open_page", { url: `${place.origin}/agents.html` });
  await agent.ok("chrome_evaluate_script", { function: "() => { onpagehide = () => navigator.sendBeacon('/left') }" });
  await agent.ok("webmcp_tool_sign", { who: "Ada" });
  await agent.transport.terminateSession();
  await eventually("the page is left", () => place.requests.some((request) => request.endsWith("/left")));
});

test("clients with no session are kept apart by pageId", async (t) => {
  const place = await site(t);
  const { url, token } = await startHttp(place);
  const call = async (name, input) => {
    const response = await fetch(url, {
      method: "POST",
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": name,
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { _meta: STATELESS, name, arguments: input },
      }),
    });
    const { result } = JSON.parse(/\{.*\}/.exec(await response.text())[0]);
    return result.structuredContent ?? result.content[0].text;
  };
  const open = async (list) => (await call("open_page", { url: `${place.origin}/agents.html?list=${list}` })).pageId;
  const add = (pageId) => call("webmcp_call_tool", { name: "add_item", input: { text: "tea" }, pageId });

  const a = await open("A");
  assert.equal((await add()).output.addedTo, "A");
  const b = await open("B");
  assert.deepEqual([(await add(a)).output.addedTo, (await add(b)).output.addedTo], ["A", "B"]);
  assert.match((await add()).error, /pageId/);
  assert.doesNotMatch(await call("chrome_list_pages", { pageId: b }), /list=A/);

  await call("webmcp_tool_sign", { who: "Al", pageId: a });
  await call("webmcp_tool_sign", { who: "Bo", pageId: a });
  assert.equal((await add(b)).finishedCalls, undefined);
});
