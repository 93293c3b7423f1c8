import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { POSIX_ONLY, connect, descendants, eventually, site } from "./support.mjs";

test("a script copies between pages, and only what it returns reaches the agent", async (t) => {
  const place = await site(t);
  const log = join(place.home, "calls.jsonl");
  const agent = await connect(place, { flags: ["--slim", "--max-output", "2000", "--call-log", log] });
  const url = (list) => JSON.stringify(`${place.origin}/agents.html?list=${list}`);

  const result = await agent.script(`
    const [from, to] = await Promise.all([open(${url("A")}), open(${url("B")})]);
    const { rows } = await from.call("list_rows");
    for (const { name } of rows.slice(-3)) await to.call("add_item", { text: name });
    to.call("add_item", { text: JSON.parse(await from.call("get_order")).order });
    return { to: to.pageId, signature: to.tools.find(({ name }) => name === "add_item").signature };`);
  const { to, signature } = result.output;
  assert.deepEqual([result.status, signature, result.calls.length], ["Completed", "add_item({text: string})", 6]);
  assert.doesNotMatch(JSON.stringify(result), /Row/);
  assert.deepEqual((await agent.ok("webmcp_call_tool", { name: "list_items", pageId: to })).output, [
    'Row "197"',
    'Row "198"',
    'Row "199"',
    "9007199254740993",
  ]);
  assert.equal(place.cli("telemetry").tools.find(({ toolName }) => toolName === "add_item").calls, 4);
  assert.equal(readFileSync(log, "utf8").match(/"originalToolName":"add_item"/g).length, 4);

  const mounted = `const list = page(${to}); await list.call("show", { how: "timer" }); return list.tools.map(({ name }) => name)`;
  assert.ok((await agent.script(mounted)).output.includes("after_timer"));
});

test("a script's calls pass the same guards, and a failed one says what it did", async (t) => {
  const place = await site(t);
  const answers = [{ action: "accept", content: {} }, { action: "decline" }];
  const flags = ["--allow-origin", place.origin, "--allow-scripts", "--url", `${place.origin}/agents.html`];
  const agent = await connect(place, { flags, answer: () => answers.shift() });
  const fails = (code, pattern, more) => agent.fails("webmcp_run_script", { code, ...more }, pattern);

  const { calls } = await fails(
    `await page(1).call("add_item", { text: "tea" });\nawait page(1).call("add_item", { text: 7 });`,
    /\/text.*line 2/,
  );
  assert.equal(calls[0], 'page 1: add_item({"text":"tea"}) ok');
  assert.match(calls[1], /was not made/);
  await fails(`await page(1).call("give", { value: { ok: false, error: "Closed" } })`, /give failed: Closed/);
  await fails(`await open("http://localhost:${place.port}/")`, /--allow-origin/);
  await fails(`await open("file:///")`, /--allow-scheme/);
  await fails(`await page(1).call("chrome_evaluate_script", { function: "() => 1" })`, /has no tool/);
  await fails(`await page(1).call("sign", { who: "Ada" })`, /is waiting/);

  const paying = await agent.script(`for (const _ of "123") await page(1).call("pay").catch(() => {})`);
  assert.deepEqual([agent.questions.length, paying.warnings[0]], [2, "Of 3 calls, 2 did not complete."]);
  assert.deepEqual((await agent.ok("webmcp_tool_list_items")).output, ["tea", "paid"]);
});

test("a script ends at its limits, and when its request is cancelled", POSIX_ONLY, async (t) => {
  const place = await site(t);
  const agent = await connect(place, { flags: ["--url", `${place.origin}/agents.html`] });
  const fails = (code, pattern, more) => agent.fails("webmcp_run_script", { code, ...more }, pattern);
  await agent.ok("webmcp_list_tools");
  const isSandbox = (pid) => {
    try {
      return execFileSync("ps", ["-ww", "-o", "args=", "-p", pid], { encoding: "utf8" }).includes("run-script");
    } catch {
      return false;
    }
  };
  const isRunning = () => descendants(agent.pid).some(isSandbox);

  await fails("for (;;);", /within 200 ms/, { timeout: 200 });
  await fails("for (;;) page(1);", /1000 calls/);
  const { calls } = await fails(`await page(1).call("give", { ms: 60000 })`, /within 1000 ms|no reply/, {
    timeout: 1000,
  });
  assert.match(calls[0], /may/);

  const stop = new AbortController();
  const code = "await new Promise((resolve) => setTimeout(resolve, 60000))";
  const waiting = agent.call("webmcp_run_script", { code }, { signal: stop.signal });
  await eventually("the script runs", isRunning);
  stop.abort();
  await assert.rejects(waiting);
  await eventually("the script has ended", () => !isRunning());
});
