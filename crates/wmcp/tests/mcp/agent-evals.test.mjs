// `wmcp eval agent` and `wmcp eval harness`, with scripts and a stand-in agent.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { POSIX_ONLY, WMCP, descendants, environment } from "./support.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
/** Windows runs no script by its first line. There the stand-in is a batch file, as npm's commands are. */
const STAND_IN_AGENT = here(process.platform === "win32" ? "stand-in-agent.cmd" : "stand-in-agent.mjs");
const requests = [];
const browserKeys = [];
/** Serves the fixtures, and is a model that opens the site, calls its tool and answers. */
const server = createServer(async (request, response) => {
  if (request.url === "/browser/json/version") browserKeys.push(request.headers["x-key"]);
  if (request.url === "/stalls") return server.emit("stalled");
  if (request.url === "/waiting.html") {
    const page = `<script src=tools.js></script><script>tool("wait", () => fetch("/stalls"))</script>`;
    return response.writeHead(200, { "content-type": "text/html" }).end(page);
  }
  if (request.method === "GET") {
    const file = here(`../fixtures${request.url}`);
    response.writeHead(existsSync(file) ? 200 : 404, {
      "content-type": file.endsWith(".js") ? "text/javascript" : "text/html",
    });
    return response.end(existsSync(file) ? readFileSync(file) : "");
  }
  const body = JSON.parse(Buffer.concat(await request.toArray()));
  requests.push(body);
  const next = [
    ["open_page", { url: site }],
    ["webmcp_tool_pretend", {}],
  ][body.messages.filter(({ role }) => role === "tool").length];
  const message = next
    ? { tool_calls: [{ id: "c", type: "function", function: { name: next[0], arguments: JSON.stringify(next[1]) } }] }
    : { content: "Sold out" };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ choices: [{ message }] }));
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
after(() => server.close());
const origin = `http://127.0.0.1:${server.address().port}`;
const site = `${origin}/wizard.html`;
const successCriteria = {
  mustCallMcpTools: "open_page",
  mustCallWebmcpTools: ["pretend"],
  mustIncludeOutputs: ["Added."],
};
const TASK = { id: "add tea", goal: "Put tea in the cart", siteUrl: site, successCriteria };

function project(t, cases, options) {
  const cwd = mkdtempSync(join(tmpdir(), "wmcp-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, "cases.json"), JSON.stringify(cases));
  let latest;
  const command = (line, variables = {}) =>
    new Promise((resolve) => {
      const env = { ...environment(cwd, options), ...variables };
      latest = execFile(WMCP, line.split(" "), { cwd, env }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, report: JSON.parse(stdout || "null"), stderr }),
      );
    });
  const wmcp = (line, variables) => command(`eval ${line}`, variables);
  const run = (agent, STAND_IN, flags = "--headless") =>
    wmcp(`harness run ${agent} cases.json --runner-command ${STAND_IN_AGENT} ${flags}`, { STAND_IN });
  return {
    command,
    wmcp,
    run,
    pid: () => latest.pid,
    interrupt: () => latest.kill("SIGINT"),
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    has: (path) => existsSync(join(cwd, path)),
  };
}

test("a model works the relay, and its own answer proves nothing", async (t) => {
  const { wmcp } = project(t, [TASK, { ...TASK, successCriteria: { mustIncludeOutputs: "Sold out" } }]);
  const { code, report } = await wmcp(`agent c*.json --model small --base-url ${origin}/v1 --api-key-env MY_KEY`, {
    MY_KEY: "x",
  });
  assert.deepEqual([code, report.results.map((result) => result.success)], [1, [true, false]]);
  assert.ok(requests[1].tools.some((tool) => tool.function.name === "webmcp_tool_pretend"));
  assert.doesNotMatch(JSON.stringify(requests[0]), /mustCall|Added/);
});

test("set-up calls are not the agent's, and a set-up that fails is an error", async (t) => {
  const scriptedDecisions = [
    { action: "call_tool", toolName: "webmcp_search_registry", arguments: { query: "pretend" } },
  ];
  const seeded = {
    id: "seeded",
    goal: "Find it",
    seedSites: [site],
    resetUrl: `${origin}/thanks.html`,
    scriptedDecisions,
  };
  const { wmcp } = project(t, [
    { ...seeded, successCriteria: { mustIncludeOutputs: "wizard.html" } },
    { ...seeded, successCriteria: { mustCallMcpTools: "open_page" } },
    { ...seeded, seedSites: [`${origin}/missing.html`] },
  ]);
  const { code, report } = await wmcp("agent cases.json --provider scripted");
  assert.deepEqual([code, report.summary.success, report.summary.errors], [2, 1, 1]);
  assert.deepEqual(report.results[1].score.missingMcpToolCalls, ["open_page"]);
});

test("a script's calls count as the agent's, and what it returns proves nothing", async (t) => {
  const scripted = (code) => ({
    ...TASK,
    scriptedDecisions: [{ action: "call_tool", toolName: "webmcp_run_script", arguments: { code } }],
  });
  const { wmcp } = project(t, [
    {
      ...scripted(`await (await open("${site}")).call("pretend")`),
      successCriteria: { ...successCriteria, mustCallMcpTools: [] },
    },
    { ...scripted("return 'Added.'"), successCriteria: { mustIncludeOutputs: "Added." } },
  ]);
  const { report } = await wmcp("agent cases.json --provider scripted");
  assert.deepEqual(
    report.results.map((result) => result.success),
    [true, false],
  );
});

test("the relay of an agent gets the header for a remote browser", async (t) => {
  const decision = { action: "call_tool", toolName: "open_page", arguments: { url: site } };
  const { wmcp } = project(t, { ...TASK, scriptedDecisions: [decision] });
  const flags = `--devtools-url ${origin}/browser --devtools-header X-Key:open-sesame`;
  await wmcp(`agent cases.json --provider scripted ${flags}`);
  assert.deepEqual(browserKeys.slice(0, 1), ["open-sesame"]);
  assert.match((await wmcp(`harness prepare cases.json ${flags}`)).stderr, /Set WMCP_DEVTOOLS_HEADER/);
});

for (const agent of ["codex", "claude", "gemini"]) {
  test(`the harness runs ${agent}'s command line end to end`, async (t) => {
    const { wmcp, run, read } = project(t, TASK);
    const { code, report, stderr } = await run(agent, "honest");
    assert.deepEqual([code, report.summary.strictSuccess], [0, 1], stderr);
    assert.doesNotMatch(report.runs[0].commandLine, /bypass|yolo/i);
    const shown = ["prompt.md", "case.json"].map((file) => read(`reports/${agent}-harness-run/add-tea/${file}`));
    assert.doesNotMatch(shown.join(), /pretend|Added/);
    assert.equal((await wmcp(`harness run ${agent} score`)).code, 0);
    const bare = await wmcp("harness score --source telemetry");
    const { scoredSuccess, unscoredCriteria } = bare.report.results[0];
    assert.deepEqual([bare.code, scoredSuccess, unscoredCriteria], [2, true, ["mustFinish", "mustIncludeOutputs"]]);
  });
}

test("an agent needs no transcript, and a false one fails even after a true run", async (t) => {
  const { run } = project(t, TASK);
  assert.equal((await run("claude", "silent")).code, 0);
  const { code, stderr } = await run("claude", "lying");
  assert.equal(code, 1);
  assert.match(stderr, /relay never saw: webmcp_tool_pretend/);
});

test("seeding is not the agent's work in a harness either", async (t) => {
  const { wmcp, run } = project(t, { ...TASK, seedSites: [site], successCriteria: { mustCallMcpTools: "open_page" } });
  assert.equal((await run("claude", "idle")).code, 1);
  assert.equal((await wmcp("harness score --source telemetry")).code, 1);
});

test("a program that fails or hangs gives no verdict, and a dry run runs nothing", async (t) => {
  const { run, has } = project(t, TASK);
  const dry = await run("claude", "honest", "--dry-run");
  assert.deepEqual([dry.code, dry.report.runs[0].status, has("reports/harness-latest.json")], [0, "dry_run", false]);
  assert.equal((await run("claude", "logged-out")).code, 2);
  const stuck = await run("claude", "stuck", "--timeout-ms 500");
  assert.deepEqual([stuck.code, stuck.report.runs[0].status], [2, "timeout"]);
});

test("the shards of agent cases add up to the whole run", async (t) => {
  const scriptedDecisions = [{ action: "call_tool", toolName: "open_page", arguments: { url: site } }];
  const cases = ["open_page", "never_called", "open_page"].map((mustCallMcpTools, index) => ({
    ...TASK,
    id: `case ${index}`,
    scriptedDecisions,
    successCriteria: { mustCallMcpTools },
  }));
  const { command, wmcp, run } = project(t, cases);
  const gist = ({ code, report }) => {
    const { results, summary } = report.score ?? report;
    return [code, report.caseCount, report.summary, summary, results.map(({ id, success }) => [id, success])];
  };
  for (const evaluate of [
    (flags) => wmcp(`agent cases.json --provider scripted ${flags}`),
    (flags) => run("claude", "honest", `--headless ${flags}`),
  ]) {
    const [whole, codes] = [await evaluate("--offline"), []];
    for (const index of [1, 2]) codes.push((await evaluate(`--shard ${index}/2 --report ${index}.json`)).code);
    assert.deepEqual([whole.code, ...codes, (await evaluate("--shard 4/4")).code], [1, 0, 1, 0]);
    assert.deepEqual(gist(await command("report merge 2.json 1.json --json")), gist(whole));
    const short = await command("report merge 1.json --json");
    assert.deepEqual([short.code, short.report.partial], [2, true]);
  }
});

test("Ctrl-C leaves a partial report, and no score for what did not finish", POSIX_ONLY, async (t) => {
  const { wmcp, run, has, interrupt } = project(t, [TASK, { ...TASK, id: "later" }]);
  const running = run("claude", "stuck");
  while (!has("reports/claude-harness-run/add-tea/claude-stdout.txt")) await sleep(20);
  interrupt();
  const { code, report } = await running;
  assert.deepEqual([code, report.partial, report.score.summary.errors], [130, true, 2]);
  assert.equal((await wmcp("harness score")).code, 2);
});

test("a browser that is killed in a call fails no agent", async (t) => {
  const scriptedDecisions = [
    { action: "call_tool", toolName: "open_page", arguments: { url: `${origin}/waiting.html` } },
    { action: "call_tool", toolName: "webmcp_tool_wait" },
  ];
  const waits = { id: "waits", goal: "Wait", scriptedDecisions, successCriteria };
  const { wmcp, pid } = project(t, [waits], { fullBrowser: true });
  const running = wmcp("agent cases.json --provider scripted");
  await once(server, "stalled");
  const [relay, browser] = descendants(pid());
  assert.ok(descendants(relay).includes(browser));
  process.kill(browser, "SIGKILL");
  const { code, report } = await running;
  assert.equal(code, 2);
  assert.match(report.results[0].error, /connection to the browser was lost/);
});
