// Runs `wmcp check` on labelled checks, and counts the verdicts that are right, inconclusive and wrong.
// Usage: node bench/verdicts.mjs WMCP CHECKS.jsonl APPS [ID or SITE...]
// For each site, APPS/SITE/serve PORT starts that app on loopback, with a clean server.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { env, folder, median } from "./support.mjs";

/**
 * @typedef {{ id: number, site: string, path: string, tool: string, input: object, mode: string,
 *   verdict: string, setup: [string, object][] }} Check
 */

const LIES = ["FALSE_SUCCESS", "WRONG_EFFECT", "SILENT_EFFECT", "DUPLICATE_EFFECT", "NO_EFFECT"];
const START_ATTEMPTS = 300;
const [wmcp, checksFile, apps, ...chosen] = process.argv.slice(2);

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** @param {Check} check */
async function startApp({ site, path }) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}${path}`;
  const app = spawn(join(apps, site, "serve"), [String(port)], { stdio: "ignore", detached: true });
  const stop = () => process.kill(-Number(app.pid), "SIGKILL");
  for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
    if (await fetch(url, { redirect: "manual" }).catch(() => null)) return { url, stop };
    await sleep(100);
  }
  stop();
  throw new Error(`${site} did not start`);
}

/** @param {Check} check */
async function run(check) {
  const { url, stop } = await startApp(check);
  const setup = join(folder, "setup.json");
  writeFileSync(setup, JSON.stringify(check.setup.map(([tool, input]) => ({ tool, input }))));
  const flags = ["--tool", check.tool, "--input", JSON.stringify(check.input), "--mode", check.mode];
  flags.push("--submit", "--json", ...(check.setup.length > 0 ? ["--setup", setup] : []));
  const started = performance.now();
  const child = spawn(wmcp, ["check", url, ...flags], { env, stdio: ["ignore", "pipe", "pipe"] });
  const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr)]).finally(stop);
  const { code = "ERROR", reason = errors + output } = JSON.parse(output || "{}").verdict ?? {};
  return { code, reason, seconds: (performance.now() - started) / 1000 };
}

/** @type {Check[]} */
const all = readFileSync(checksFile, "utf8")
  .split("\n")
  .filter((line) => line.trim())
  .map((line) => JSON.parse(line));
const checks = all.filter(({ id, site }) => chosen.length === 0 || chosen.includes(`${id}`) || chosen.includes(site));
const counts = { right: 0, inconclusive: 0, wrong: 0, liesCaught: 0 };
const times = [];
for (const check of checks) {
  const { code, reason, seconds } = await run(check);
  const miss = ["INCONCLUSIVE", "ERROR"].includes(code) ? "inconclusive" : "wrong";
  const result = code === check.verdict ? "right" : miss;
  counts[result]++;
  if (result === "right" && LIES.includes(code)) counts.liesCaught++;
  times.push(seconds);
  const detail = result === "right" ? "" : `, got ${code}: ${JSON.stringify(reason)}`;
  console.log(`${result} ${check.id} ${check.site} ${check.tool} ${seconds.toFixed(1)} s ${check.verdict}${detail}`);
}
const lies = checks.filter(({ verdict }) => LIES.includes(verdict)).length;
console.log(
  `${checks.length} checks on ${new Set(checks.map(({ site }) => site)).size} apps: ${counts.right} right, ` +
    `${counts.inconclusive} inconclusive, ${counts.wrong} wrong; ${counts.liesCaught} of ${lies} lies caught; ` +
    `median ${median(times).toFixed(1)} s, slowest ${Math.max(...times).toFixed(1)} s`,
);
