// The relay: a warm call beside the same call over CDP, its start beside its peers', its memory and its exit.
// Usage: node bench/relay.mjs WMCP CHROME. DEVTOOLS_MCP and AGENT_BROWSER name the peers' programs.

import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync, realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { startAgentBrowser, startDevtoolsMcp } from "./peers.mjs";
import { connect, folder, launch, median, megabytes, serve } from "./support.mjs";

const [ROUNDS, CALLS, STARTS] = [10, 200, 5];
const INPUT = { tea: "green", qty: 2 };
const [wmcp, chrome] = process.argv.slice(2);
const url = `${await serve("relay.html")}/`;

async function relayed() {
  const relay = await connect([wmcp, "relay", "--headless", "--chrome", chrome]);
  await relay.call("open_page", { url });
  const setTea = async () => (await relay.call("webmcp_tool_set_tea", INPUT)).structuredContent.output;
  return { ...relay, setTea, first: await setTea() };
}

/** @param {string} program */
async function devtoolsMcp(program) {
  const peer = await startDevtoolsMcp(program, chrome, ["--categoryExperimentalWebmcp", "--no-page-id-routing"]);
  await peer.call("navigate_page", { type: "url", url });
  return {
    end: peer.end,
    first: await peer.call("execute_webmcp_tool", { toolName: "set_tea", input: JSON.stringify(INPUT) }),
  };
}

/** @param {string} program */
async function agentBrowser(program) {
  const peer = await startAgentBrowser(program, chrome, "core,webmcp");
  await peer.call("agent_browser_open", { url });
  const first = await peer.call("agent_browser_webmcp_invoke", { tool: "set_tea", params: INPUT });
  return { first, end: peer.end };
}

/**
 * The peaks of agent-browser's server and of its daemon, which is no child of it.
 * @param {string} program
 */
async function agentBrowserMegabytes(program) {
  const isOurs = (/** @type {string} */ pid) => {
    try {
      return (
        realpathSync(`/proc/${pid}/exe`) === realpathSync(program) &&
        readFileSync(`/proc/${pid}/environ`, "utf8").includes(`HOME=${folder}\0`)
      );
    } catch {
      return false;
    }
  };
  const { end } = await agentBrowser(program);
  const peaks = readdirSync("/proc")
    .filter(isOurs)
    .map((pid) => megabytes(Number(pid), "VmHWM"));
  await end();
  return peaks;
}

/** The median time from each server's start to its first result of a page's tool. They take turns. */
async function firstResultMs() {
  const { DEVTOOLS_MCP, AGENT_BROWSER } = process.env;
  /** @type {Map<string, () => Promise<{ first: unknown, end(): Promise<unknown> }>>} */
  const starters = new Map([["wmcp", relayed]]);
  if (DEVTOOLS_MCP) starters.set("chrome-devtools-mcp", () => devtoolsMcp(DEVTOOLS_MCP));
  if (AGENT_BROWSER) starters.set("agent-browser", () => agentBrowser(AGENT_BROWSER));
  const times = new Map([...starters.keys()].map((name) => [name, /** @type {number[]} */ ([])]));
  for (let round = 0; round < STARTS; round++) {
    for (const [name, start] of starters) {
      const started = performance.now();
      const { first, end } = await start();
      times.get(name)?.push(performance.now() - started);
      if (!JSON.stringify(first).includes(INPUT.tea)) throw new Error(`${name} gave the wrong result`);
      await end();
      await sleep(500);
    }
  }
  return Object.fromEntries([...times].map(([name, each]) => [name, Math.round(median(each))]));
}

/** @param {() => Promise<any>} call */
async function time(call) {
  const times = [];
  for (let count = 0; count < CALLS; count++) {
    const started = performance.now();
    if ((await call()).tea !== INPUT.tea) throw new Error("a call gave the wrong result");
    times.push(performance.now() - started);
  }
  return median(times);
}

/**
 * How long the relay's browser outlives this ending.
 * @param {Awaited<ReturnType<typeof connect>>["child"]} child
 * @param {"EOF" | NodeJS.Signals} ending
 */
async function browserExitMs(child, ending) {
  const list = () =>
    execFileSync("ps", ["-eo", "pid=,ppid=,pgid=,stat="], { encoding: "utf8" })
      .split("\n")
      .map((row) => row.trim().split(/\s+/));
  const browser = list().find(([, parent]) => Number(parent) === child.pid)?.[0];
  if (!browser) throw new Error("the relay has no browser");
  const started = performance.now();
  if (ending === "EOF") child.stdin.end();
  else child.kill(ending);
  while (
    performance.now() - started < 30_000 &&
    list().some(([, , group, state]) => group === browser && !state.startsWith("Z"))
  )
    await sleep(20);
  return Math.round(performance.now() - started);
}

const [relay, browser] = [await relayed(), launch(chrome)];
const direct = await browser.open(url);
await sleep(2000);
const rounds = [];
for (let round = 0; round < ROUNDS; round++)
  rounds.push([await time(() => direct.call("set_tea", INPUT)), await time(relay.setTea)]);
await browser.end();
await relay.call("webmcp_search_registry", { query: "choosing a tea" });
console.log({
  straightMs: median(rounds.map(([own]) => own)).toFixed(3),
  relayedMs: median(rounds.map(([, own]) => own)).toFixed(3),
  ratio: median(rounds.map(([base, own]) => own / base)).toFixed(2),
  peakMegabytes: megabytes(relay.child.pid, "VmHWM"),
  agentBrowserMegabytes: process.env.AGENT_BROWSER && (await agentBrowserMegabytes(process.env.AGENT_BROWSER)),
  browserExitMs: {
    EOF: await browserExitMs(relay.child, "EOF"),
    SIGTERM: await browserExitMs((await relayed()).child, "SIGTERM"),
    SIGKILL: await browserExitMs((await relayed()).child, "SIGKILL"),
  },
  firstResultMs: await firstResultMs(),
});
