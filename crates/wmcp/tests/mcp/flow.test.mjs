// The whole flow with the official SDK, over both transports.

import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, eventually, site } from "./support.mjs";

for (const http of [false, true]) {
  test(`open, list_changed, call, search, execute, cancel and elicit over ${http ? "HTTP" : "stdio"}`, async (t) => {
    const place = await site(t, { fullBrowser: true });
    const answers = [{ action: "decline" }, { action: "accept", content: {} }];
    const agent = await connect(place, { http, answer: () => answers.shift() });
    const state = async () => (await agent.ok("webmcp_tool_get_state")).output;

    const url = `${place.origin}/redirect?to=/relay.html`;
    const opened = await agent.call("open_page", { url, waitForText: "cookies" });
    assert.deepEqual(JSON.parse(opened.content[0].text), opened.structuredContent);
    assert.equal(opened.structuredContent.url, url);
    await eventually("the list changes", () => agent.listChanges > 0);
    assert.ok((await agent.names()).includes("webmcp_tool_add_tea"));

    const before = agent.listChanges;
    await agent.ok("webmcp_call_tool", { name: "grow" });
    await eventually("the page's own change is told", () => agent.listChanges > before);
    assert.equal((await agent.ok("webmcp_tool_grown")).output, "here");

    const added = await agent.ok("webmcp_tool_add_tea", { tea: "green", qty: 1 });
    assert.deepEqual([added.status, added.output, added.origin], ["Completed", { ok: true, rows: 1 }, place.origin]);
    assert.match(added.notice, /untrusted/);

    await agent.ok("open_page", { url: `${place.origin}/thanks.html` });
    const [match] = (await agent.ok("webmcp_search_registry", { query: "adding teas to my basket" })).matches;
    assert.deepEqual([match.toolName, match.url, match.useCount], ["add_tea", `${place.origin}/relay.html`, 1]);
    const again = { id: match.id, input: '{"tea": "black", "qty": 2}' };
    assert.equal((await agent.ok("webmcp_execute_registry_tool", again)).output.rows, 1);
    assert.equal((await agent.ok("webmcp_execute_registry_tool", again)).output.rows, 2);

    const stop = new AbortController();
    const slow = agent.call("webmcp_tool_wait", { ms: 20_000 }, { signal: stop.signal });
    await eventually("the slow call is under way", async () => (await state()).waiting);
    stop.abort();
    await assert.rejects(slow);
    await eventually("the page's call is cancelled", async () => (await state()).aborted);

    await agent.fails("webmcp_tool_pay", {}, /declined/);
    assert.deepEqual((await agent.ok("webmcp_call_tool", { toolName: "pay" })).output, { paid: 1 });
    assert.ok(agent.questions[0].includes(`pay on ${place.origin}`));

    const figures = place.cli("telemetry").tools.find(({ toolName }) => toolName === "pay");
    assert.deepEqual([figures.calls, figures.errorRate], [2, 0.5]);
  });
}
