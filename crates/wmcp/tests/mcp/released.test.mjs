// The tools of the first release's relay, their inputs and the fields of their results are all still there.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import * as kit from "../../../../packages/kit/src/index.js";
import * as testing from "../../../../packages/kit/src/testing.js";
import { connect, site } from "./support.mjs";

const FILE = new URL("../released/mcp.json", import.meta.url);

/** The way to each field, with `*` for the items of a list. */
function fields(value, way = "") {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, field]) => {
    const own = `${way}/${Array.isArray(value) ? "*" : key}`;
    return [own, ...fields(field, own)];
  });
}

function inputsOf({ inputSchema: { properties = {} } }) {
  return Object.entries(properties).flatMap(([name, field]) => [
    name,
    ...(field.enum ?? []).map((word) => `${name}=${word}`),
  ]);
}

test("no tool, input or field of a result has gone, and no more is required", async (t) => {
  const place = await site(t);
  const agent = await connect(place);
  const { tools } = await agent.client.listTools();
  const now = {
    inputs: Object.fromEntries(tools.map((tool) => [tool.name, inputsOf(tool)])),
    required: Object.fromEntries(tools.map((tool) => [tool.name, tool.inputSchema.required ?? []])),
    results: {},
  };
  const note = async (name, input) => {
    const { structuredContent } = await agent.call(name, input);
    now.results[name] = [...new Set([...(now.results[name] ?? []), ...fields(structuredContent)])];
    return structuredContent;
  };
  await note("open_page", { url: `${place.origin}/wizard.html` });
  await note("webmcp_list_tools");
  await note("webmcp_tool_pretend");
  await note("webmcp_call_tool", { name: "pretend" });
  await note("webmcp_call_tool", { name: "missing" });
  const { matches } = await note("webmcp_search_registry", { query: "pretend" });
  await note("webmcp_execute_registry_tool", { id: matches[0].id });

  const then = JSON.parse(readFileSync(FILE, "utf8"));
  const lacking = (own, others) => own.filter((word) => !others.includes(word));
  for (const kind of ["inputs", "results"]) {
    for (const [name, words] of Object.entries(then[kind])) assert.deepEqual(lacking(words, now[kind][name]), [], name);
  }
  for (const [name, words] of Object.entries(then.required))
    assert.deepEqual(lacking(now.required[name], words), [], name);
});

test("the kit has all that it had", () => {
  const { guard, beaconReporter, instrumentTool } = kit;
  const { installMock, ModelContext, assertProbes, runProbes } = testing;
  const all = [guard, beaconReporter, instrumentTool, installMock, ModelContext, assertProbes, runProbes];
  assert.ok(all.every((exported) => typeof exported === "function"));
});
