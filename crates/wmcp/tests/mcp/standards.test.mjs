// What clients take of a page's tools, and what Chromium says of a page's origin trial.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { promisify } from "node:util";

import { WMCP, connect, site } from "./support.mjs";

test("an output schema is relayed, and a reply that breaks it still arrives", async (t) => {
  const place = await site(t);
  const agent = await connect(place);
  const { tools } = await agent.ok("open_page", { url: `${place.origin}/standards.html?relayed` });
  assert.deepEqual(
    [tools[0].signature, tools[0].outputSchema.required],
    ["count_pears(): {count: number /* integer */}", ["count"]],
  );

  // From here on the client holds each result to its tool's outputSchema.
  const listed = Object.fromEntries((await agent.client.listTools()).tools.map((tool) => [tool.name, tool]));
  assert.deepEqual(listed.webmcp_tool_count_plums.outputSchema.properties.output.anyOf[0], tools[0].outputSchema);
  assert.equal((await agent.ok("webmcp_tool_count_pears")).warnings, undefined);
  const broken = await agent.ok("webmcp_tool_count_plums");
  assert.deepEqual(broken.output, { count: "few" });
  assert.match(broken.warnings[0], /fails the tool's outputSchema/);

  const [plain, typed] = [await agent.call("webmcp_tool_draw"), await agent.call("webmcp_tool_draw_typed")];
  assert.deepEqual([plain.content[1].type, plain.structuredContent], ["image", undefined]);
  assert.deepEqual([typed.content[1].type, typed.structuredContent.status], ["image", "Completed"]);

  assert.deepEqual(listed.webmcp_tool_echo.inputSchema, {
    type: "object",
    properties: { sizes: { type: "array", prefixItems: [{ type: "integer" }], items: false, title: "sizes[]" } },
    required: ["sizes"],
  });
  for (const input of [{ sizes: [4] }, { "sizes[]": [4] }]) {
    assert.deepEqual((await agent.ok("webmcp_tool_echo", input)).output, { "sizes[]": [4] });
  }
  await agent.fails("webmcp_tool_echo", { sizes: [4, 5] }, /sizes/);

  await agent.ok("open_page", { url: `${place.origin}/agents.html` });
  assert.match((await agent.ok("webmcp_tool_sign", { who: "Al" })).next, /has no window/);
});

/** A token in Chromium's third format: a version, a signature, a length and JSON. */
function trialToken(privateKey, origin, expiry) {
  const payload = Buffer.from(JSON.stringify({ origin, feature: "WebMCP", expiry }));
  const [version, length] = [Buffer.from([3]), Buffer.alloc(4)];
  length.writeUInt32BE(payload.length);
  const signature = sign(null, Buffer.concat([version, length, payload]), privateKey);
  return Buffer.concat([version, signature, length, payload]).toString("base64");
}

test("an audit notes a page that has WebMCP only through wmcp's flag", async (t) => {
  const { env } = await site(t, { fullBrowser: true });
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const server = createServer((request, response) => {
    const expiry = { "/valid": 2 ** 31 - 1, "/expired": 1 }[request.url];
    if (expiry) response.setHeader("origin-trial", trialToken(privateKey, `http://${request.headers.host}`, expiry));
    response.setHeader("content-type", "text/html");
    response.end(
      `<script>document.modelContext.registerTool({ name: "a", description: "Is a.", execute() {} })</script>`,
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const key = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url").toString("base64");
  const notes = async (...paths) => {
    const targets = paths.map((path) => `http://127.0.0.1:${server.address().port}${path}`);
    const args = ["audit", ...targets, "--only=lint", "--json", `--chrome-arg=--origin-trial-public-key=${key}`];
    return JSON.parse((await promisify(execFile)(WMCP, args, { env })).stdout).notes;
  };

  assert.equal(await notes("/valid"), undefined);
  const [expired, missing] = await notes("/expired", "/none");
  assert.match(expired, /refuses \(Expired\)/);
  assert.match(missing, /no origin-trial token.*Visitors may have no tools/);
});
