import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, site } from "./support.mjs";

const LIMIT = 2000;

/** An agent that fails on a reply over the limit. */
async function frugal(t, flags) {
  const place = await site(t);
  const agent = await connect(place, { flags: ["--max-output", String(LIMIT), ...flags] });
  const call = agent.call;
  agent.call = async (...args) => {
    const result = await call(...args);
    assert.ok(result.content[0].text.length <= LIMIT, result.content[0].text);
    return result;
  };
  return { place, agent };
}

test("a result that is cut stays JSON, and can be read on", async (t) => {
  const { place, agent } = await frugal(t, []);
  await agent.ok("open_page", { url: `${place.origin}/agents.html` });
  const { content, structuredContent } = await agent.call("webmcp_tool_list_rows");
  const { output, resultId } = structuredContent;
  assert.deepEqual([content[0].text, output.total], [JSON.stringify(structuredContent), 200]);
  const rows = output.rows;
  while (rows.length < 200) {
    rows.push(...(await agent.ok("webmcp_read_result", { resultId, pointer: "/rows", offset: rows.length })).output);
  }
  assert.ok(rows.every(({ id }, index) => id === index));
  assert.equal((await agent.ok("webmcp_read_result", { resultId, pointer: "/rows/199/id" })).output, 199);
  assert.ok((await agent.script("return 'x'.repeat(9000)")).resultId);
});

test("a long snapshot can be searched, scoped, paged and read on", async (t) => {
  const { place, agent } = await frugal(t, []);
  await agent.ok("open_page", { url: `${place.origin}/long.html` });
  const snapshot = (input) => agent.ok("chrome_take_snapshot", input);
  const [, total, resultId] = /of (\d+) characters.*"resultId":"(\w+)"/.exec(await snapshot());
  assert.match((await agent.ok("webmcp_read_result", { resultId, offset: total - 100 })).output, /button "Last"/);
  assert.match(await snapshot({ pageSize: 10, pageIdx: 100 }), /Showing 1001-1003 of 1003[^]*"Last"/);

  const found = await snapshot({ query: "last" });
  const [, footer, last] = /uid=(\S+) navigation "Footer"\n +uid=(\S+) button/.exec(found);
  await agent.ok("chrome_click", { uid: last });
  for (const scope of [{ uid: footer }, { selector: "#end" }]) {
    assert.match(await snapshot(scope), /snapshot.*\nuid=\S+ navigation "Footer"\n {2}uid=\S+ button "Pressed"/);
  }
  assert.doesNotMatch(found, /Row/);
});

test("--slim lists little and hides nothing, and a weak search gives a catalogue", async (t) => {
  const { place, agent } = await frugal(t, ["--slim", "--allow-authoring"]);
  const { tools } = await agent.ok("open_page", { url: `${place.origin}/agents.html` });
  assert.equal(tools[0].signature, "add_item({text: string})");
  assert.ok(JSON.stringify(await agent.client.listTools()).length <= 4000);
  const own = (name, input) => agent.ok("webmcp_call_tool", { name, input });
  assert.match(await own("chrome_take_snapshot"), /button "Sign"/);
  assert.ok((await agent.ok("webmcp_list_tools", { name: "chrome_click" })).tools[0].inputSchema.properties.uid);

  const search = (query) => agent.ok("webmcp_search_registry", { query, limit: 3 });
  assert.equal((await search("add an item")).catalogue, undefined);
  for (const query of ["", "請加一件", "add a llama to the zoo"]) {
    assert.equal((await search(query)).catalogue[0].site, place.origin, query);
  }
  const { id } = (await search("一覧")).catalogue[0].tools.find(({ name }) => name === "list_items");
  assert.deepEqual((await own("webmcp_execute_registry_tool", { id })).output, []);
});
