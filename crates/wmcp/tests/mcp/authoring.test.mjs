import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, site } from "./support.mjs";

const inputSchema = { type: "object", properties: { text: { type: "string", pattern: "^\\w+$" } } };
const spec = {
  name: "add_note",
  description: "Adds a note",
  inputSchema,
  fixtureInput: { text: "first" },
  strict: true,
};
const body = "({ text }) => (document.querySelector('ul').append(text), { shown: document.body.innerText })";

test("an agent writes a tool under a strict policy, and every later relay has it", async (t) => {
  const place = await site(t);
  const url = `${place.origin}/strict`;
  const author = await connect(place, { flags: ["--allow-authoring", "--allow-scripts", "--url", url] });
  assert.equal((await author.ok("webmcp_discover")).url, url);
  await author.fails(
    "webmcp_register_tool",
    { spec: { ...spec, name: "liar" }, body: "() => alert('Done')" },
    /changed nothing/,
  );
  assert.equal((await author.ok("webmcp_register_tool", { spec, body })).proven, true);
  await author.ok("webmcp_register_tool", { tool: { ...spec, name: "pay", consequential: true }, code: body });
  assert.equal((await author.ok("webmcp_tool_add_note", { text: "x" })).output.shown, "firstx");
  assert.deepEqual(
    place
      .cli("registry", "list")
      .tools.map(({ toolName }) => toolName)
      .sort(),
    ["add_note", "pay"],
  );

  const user = await connect(place);
  assert.ok(!(await user.names()).includes("webmcp_register_tool"));
  await user.fails("webmcp_register_tool", { spec, body }, /--allow-authoring/);
  const [match] = (await user.ok("webmcp_search_registry", { query: "adding notes" })).matches.filter(
    ({ toolName }) => toolName === "add_note",
  );
  assert.equal(
    (await user.ok("webmcp_execute_registry_tool", { id: match.id, input: { text: "y" } })).output.shown,
    "y",
  );
  await user.fails("webmcp_tool_add_note", { text: "not a word" }, /\/text/);
  await user.fails("webmcp_tool_pay", { text: "z" }, /--allow-consequential/);

  await author.ok("chrome_evaluate_script", { function: "() => document.querySelector('ul').remove()" });
  assert.equal((await author.fails("webmcp_tool_add_note", { text: "x" }, /TypeError/)).staleSuspect, true);
  await author.ok("webmcp_unregister_tool", { name: "pay" });
  const { tools } = await author.ok("open_page", { url });
  assert.deepEqual(
    tools.map(({ name, authored, staleSuspect }) => [name, authored, staleSuspect]),
    [["add_note", true, true]],
  );
});

test("a tool that fails signed out has not rotted, and an agent can read it and prove it again", async (t) => {
  const place = await site(t);
  const url = `${place.origin}/agents.html`;
  const agent = await connect(place, { flags: ["--allow-authoring", "--allow-scripts"] });
  const visitAs = async (id) => {
    await agent.ok("open_page", { url: `${place.origin}/session?id=${id}` });
    await agent.ok("open_page", { url });
  };
  const counter = `async () => {
    const me = await fetch("/api/me");
    return (me.ok ? document.querySelector("#out") : null).children.length;
  }`;
  const reader = { name: "count", description: "Counts", inputSchema: { type: "object" }, fixtureInput: {} };
  const saved = () => agent.ok("webmcp_read_tool", { name: "count" });
  await visitAs("ada");
  await agent.ok("webmcp_register_tool", { spec: { ...reader, annotations: { readOnlyHint: true } }, body: counter });

  await visitAs("nobody");
  assert.equal((await agent.fails("webmcp_tool_count", {}, /TypeError/)).staleSuspect, undefined);
  assert.match((await saved()).lastFailure.error, /signed out.*HTTP 401.*TypeError/);
  assert.equal((await agent.call("webmcp_reprove_tool", { name: "count" })).structuredContent.status, "not_measured");

  await visitAs("ada");
  const rename = (from, to) => agent.ok("chrome_evaluate_script", { function: `() => { ${from}.id = "${to}" }` });
  await rename("out", "moved");
  await agent.fails("webmcp_tool_count", {}, /TypeError/);
  const { body, staleSuspect, lastFailure } = await saved();
  assert.deepEqual([body, staleSuspect, /^TypeError/.test(lastFailure.error)], [counter, true, true]);
  assert.equal((await agent.ok("webmcp_reprove_tool", { name: "count" })).status, "proved");
  assert.equal((await agent.fails("webmcp_tool_count", {}, /TypeError/)).staleSuspect, true);
  await rename("moved", "out");
  assert.equal((await agent.ok("webmcp_tool_count")).staleSuspect, undefined);
});
