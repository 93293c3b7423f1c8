// What a tool returned, and what its call set off, as the agent hears of it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { connect, site } from "./support.mjs";

const ORDER = '{"order":9007199254740993,"wide":123456789012345678901234,"price":19.90}';

async function open(t) {
  const place = await site(t);
  const url = `${place.origin}/agents.html`;
  return { place, agent: await connect(place, { flags: ["--url", url] }) };
}

test("what a tool returned arrives as it was", async (t) => {
  const { place, agent } = await open(t);
  const give = async (value, ms) => (await agent.ok("webmcp_tool_give", { value, ms })).output;
  const values = [
    "1234567890123456789",
    "1234567890123456788",
    "1.10",
    "7",
    7,
    "true",
    "",
    1.7e12,
    0.1 + 0.2,
    `["é",1${"0".repeat(20)}1]`,
  ];
  for (const ms of [0, 20]) assert.deepEqual(await Promise.all(values.map((value) => give(value, ms))), values);
  assert.deepEqual(await give('{"price":19.90}'), { price: 19.9 });
  assert.equal((await agent.ok("webmcp_tool_get_order")).output, ORDER);
  assert.equal((await agent.ok("webmcp_tool_quote")).output, "1.10");
  await agent.fails("webmcp_tool_give", { value: '{"ok":false,"error":"Gone","id":9007199254740993}' }, /^Gone$/);
  const file = fileURLToPath(new URL("../fixtures/agents.html", import.meta.url));
  for (const via of ["cdp", "page"]) assert.equal(place.cli("call", file, "get_order", "--via", via).output, ORDER);

  const input = '{"id":9007199254740993}';
  await agent.fails("webmcp_call_tool", { name: "drop_order", input }, /not made: 9007199254740993/);
  assert.match((await agent.ok("webmcp_call_tool", { name: "get_order", input })).warnings[0], /rounded/);
});

test("a reply tells of the tools of a route that mounts after it", async (t) => {
  const { agent } = await open(t);
  for (const how of ["microtasks", "timer", "frame", "message", "task", "request", "module", "hash"]) {
    const { toolsChanged } = await agent.ok("webmcp_tool_show", { how });
    assert.ok(toolsChanged?.tools.includes(`after_${how}`), how);
  }
});

test("a call that timed out may have been done, and `timeout` extends one, with progress", async (t) => {
  const { agent } = await open(t);
  const slow = { name: "give", input: { value: "late", ms: 1200 } };
  await agent.fails("webmcp_call_tool", { ...slow, timeout: 100 }, /may still have done it/);
  const heard = [];
  const result = await agent.call(
    "webmcp_call_tool",
    { ...slow, timeout: 20_000 },
    { onprogress: (step) => heard.push(step) },
  );
  assert.deepEqual([result.structuredContent.output, heard.length > 0], ["late", true]);
});

test("a tool that appears only after a call is reached again, and no write is repeated for it", async (t) => {
  const { place, agent } = await open(t);
  await agent.ok("webmcp_tool_show", { how: "timer" });
  await agent.ok("webmcp_tool_unlock", { text: "sesame" });
  await agent.ok("webmcp_tool_save_list");
  const later = await connect(place);
  const idOf = (name) => place.cli("registry", "list", "-n", "50").tools.find(({ toolName }) => toolName === name).id;

  const { output, warnings } = await later.ok("webmcp_execute_registry_tool", { id: idOf("after_timer") });
  assert.deepEqual([output, /first called show/.test(warnings[0])], ["mounted by timer", true]);
  await later.fails("webmcp_execute_registry_tool", { id: idOf("share_list") }, /after a call of save_list\(\)/);
  await later.fails("webmcp_execute_registry_tool", { id: idOf("open_safe") }, /unlock\(\{text: string\}\)/);
});
