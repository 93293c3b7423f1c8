// The kit with the real binary, in real Chromium, under a strict CSP.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import test from "node:test";
import { fileURLToPath } from "node:url";

import { buildSync } from "esbuild";

import { environment, eventually, WMCP } from "../../../crates/wmcp/tests/mcp/support.mjs";
import { guard } from "../src/index.js";
import { assertProbes, runProbes } from "../src/testing.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const KIT = buildSync({ entryPoints: [here("../src/index.js")], bundle: true, format: "esm", write: false });
const shop = (file) => readFileSync(here(`../../../demo/shop/${file}`), "utf8");

function workplace(t) {
  const home = mkdtempSync(join(tmpdir(), "wmcp-kit-"));
  t.after(() => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
  const options = { env: environment(home), cwd: home, maxBuffer: 1 << 26 };
  const wmcp = (...args) =>
    new Promise((resolve) => execFile(WMCP, [...args, "--json"], options, (_, out) => resolve(JSON.parse(out))));
  return { home, options, wmcp };
}

async function serve(t, files) {
  const server = createServer((request, response) => {
    const path = new URL(request.url, "http://site").pathname;
    response.setHeader("content-security-policy", "script-src 'self'; require-trusted-types-for 'script'");
    response.setHeader("content-type", path.endsWith(".js") ? "text/javascript" : "text/html");
    response.end(path === "/kit.js" ? KIT.outputFiles[0].text : (files[path] ?? ""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => (server.closeAllConnections(), server.close()));
  return `http://127.0.0.1:${server.address().port}/`;
}

test("guard takes the shop's schema violations to zero, and its exported cases then pass", async (t) => {
  const { wmcp } = workplace(t);
  const tools = ["search_products", "add_to_cart", "apply_coupon", "set_delivery"].flatMap((name) => ["--tool", name]);
  const violations = ({ findings }) => findings.filter(({ rule }) => rule === "schema-violation");
  const exports = ["--export", "tests.yaml", "--export", "evals.json"];
  const before = violations(await wmcp("audit", "demo:shop", "--only", "probes", ...tools, ...exports));
  assert.ok(before.length >= 2 && before.every(({ fix }) => fix.includes("guard(tool)")));

  const guarded = `import { guard } from "./kit.js";
    const register = (tool) => document.modelContext.registerTool(guard(tool));
    ${shop("app.js").replaceAll("document.modelContext?.registerTool(", "register(")}`;
  const url = await serve(t, { "/": shop("index.html"), "/app.js": guarded });
  const after = await wmcp("audit", url, "--only", "probes", ...tools);
  assert.deepEqual([violations(after), after.summary.notMeasured], [[], 0]);
  assert.ok(after.summary.honoured > 15);
  for (const args of [
    ["test", "tests.yaml", "--target", url],
    ["eval", "smoke", "-e", "evals.json", "-u", url],
  ]) {
    const { summary, tests } = await wmcp(...args);
    assert.deepEqual([tests.filter(({ failure }) => failure), summary.passed > 3], [[], true]);
  }
});

test("the cases of wmcp probes run against execute", async (t) => {
  const { home, wmcp } = workplace(t);
  const properties = { n: { type: "integer", minimum: 1 }, tags: { type: "array", items: { enum: ["a", "b"] } } };
  const inputSchema = { type: "object", properties, required: ["n"], additionalProperties: false };
  const tool = { name: "count", description: "Counts", inputSchema, execute: () => ({ ok: true }) };
  writeFileSync(join(home, "tools.json"), JSON.stringify([tool]));
  const cases = await wmcp("probes", "tools.json");
  const verdicts = (await runProbes(tool, cases)).map(({ verdict }) => verdict);
  assert.ok(verdicts.length > 5 && verdicts.every((verdict) => verdict === "VIOLATED"));
  await assertProbes(guard(tool), cases);
});

test("an instrumented page's calls reach wmcp collect, and the search term does not", async (t) => {
  const { home, options, wmcp } = workplace(t);
  const collect = spawn(WMCP, ["collect", "--listen", "0", "--json"], options);
  t.after(() => collect.kill());
  const { url: collector } = JSON.parse((await once(createInterface(collect.stdout), "line"))[0]);
  const page = `import { beaconReporter, guard, instrumentTool } from "./kit.js";
    const execute = ({ term, how }) => {
      history.pushState(null, "", "/search/" + term + "?q=" + term);
      if (how === "hang") return new Promise(() => {});
      return how === "refuse" ? { status: "refused", code: "CLOSED", message: term } : { found: [term] };
    };
    const inputSchema = { properties: { term: { type: "string" }, how: { type: "string" } } };
    const tool = guard({ name: "search", description: "Searches", inputSchema, execute });
    document.modelContext.registerTool(instrumentTool(tool, beaconReporter("${collector}")));`;
  const target = await serve(t, { "/": '<script type="module" src="/app.js"></script>', "/app.js": page });
  const input = (how) => ({ term: "lapsang", how });
  const steps = [
    { call: "search", input: input("find") },
    { call: "search", input: input("refuse"), expect: { claim: "refusal" } },
    { call: "search", input: input(["lapsang"]), expect: { output: { code: "INVALID_ARGUMENT" } } },
    { start: "search", input: input("hang") },
    { expect: { events: { toolactivated: Array(4).fill("search") } } },
    { cancel: "search" },
  ];
  writeFileSync(join(home, "a.json"), JSON.stringify({ target, tests: [{ name: "four calls", steps }] }));
  assert.equal((await wmcp("test", "a.json")).tests[0].failure, null);
  await eventually("four calls are on record", async () => (await wmcp("telemetry")).tools[0]?.calls === 4);
  const { outcomes } = (await wmcp("telemetry")).tools[0];
  assert.deepEqual(
    outcomes.map(({ outcome, code }) => `${outcome} ${code}`),
    ["aborted null", "error INVALID_ARGUMENT", "ok null", "refused CLOSED"],
  );
  const files = readdirSync(home).filter((name) => name.startsWith("telemetry.sqlite"));
  const stored = files.map((name) => readFileSync(join(home, name), "latin1")).join("");
  assert.ok(stored.includes("/search/*") && !stored.includes("lapsang"));
});
