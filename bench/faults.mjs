// Breaks a crawling audit, a check of state in memory and a relay's script at seeded moments, all behind a login.
// Each must end, say nothing that an undisturbed run does not, and leave nothing behind. Linux only.
// Usage: node bench/faults.mjs WMCP CHROME [ROUNDS]

import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { members } from "./members.mjs";
import { connect, env, folder } from "./support.mjs";

/** @typedef {{child: import("node:child_process").ChildProcess, claims: Promise<string[]>}} Run */

const PATIENCE_MS = 60_000;
const [wmcp, chrome, rounds = "10"] = process.argv.slice(2);
const app = await members({ routes: 500, records: 15_000 });
const flags = ["--config", app.config, "--chrome", chrome];

/** The ids of the processes whose profile is under `temporary`, and whose command line has `flag`. */
function processes(/** @type {string} */ temporary, flag = "") {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
  const own = lines.filter((line) => line.includes(`--user-data-dir=${temporary}`) && line.includes(flag));
  return own.map((line) => parseInt(line));
}

/** @param {number[]} ids */
function kill(ids) {
  for (const id of ids) {
    try {
      process.kill(id, "SIGKILL");
    } catch {
      // It has ended since it was listed.
    }
  }
}

/** @type {Record<string, (run: Run, temporary: string) => unknown>} */
const faults = {
  "killed browser": (_, temporary) => kill(processes(temporary)),
  "killed renderers": (_, temporary) => kill(processes(temporary, "--type=renderer")),
  "ended sessions": app.endSessions,
  SIGINT: ({ child }) => child.kill("SIGINT"),
  SIGHUP: ({ child }) => child.kill("SIGHUP"),
};

/**
 * @param {string[]} words
 * @param {(result: any) => string[]} claimsOf
 * @returns {(TMPDIR: string) => Run}
 */
function command(words, claimsOf) {
  return (TMPDIR) => {
    const child = spawn(wmcp, [...words, ...flags, "--json"], {
      env: { ...env, TMPDIR },
      stdio: ["ignore", "pipe", "ignore"],
    });
    return { child, claims: text(child.stdout).then((json) => claimsOf(JSON.parse(json))) };
  };
}

/** @type {Record<string, (TMPDIR: string) => Run | Promise<Run>>} */
const jobs = {
  audit: command(["audit", "--crawl"], ({ probes = [], checks = [], findings = [] }) =>
    [...probes, ...checks, ...findings]
      .filter(({ verdict }) => verdict !== "NOT_MEASURED")
      .map(({ tool, rule, path, keyword, verdict }) => [tool, rule, path, keyword, verdict].join(" ")),
  ),
  check: command(["check", app.origin, "--tool", "add_draft", "--input", '{"title": "Tea"}'], ({ verdict }) =>
    verdict && verdict.code !== "INCONCLUSIVE" ? [verdict.code] : [],
  ),
  async script(TMPDIR) {
    const relay = await connect([wmcp, "relay", "--headless", ...flags], { TMPDIR });
    const code = `const page = await open("${app.origin}/c/c");
      let done = 0;
      for (let call = 0; call < 900; call++) done += (await page.call("set_seats", { seats: 2 })).ok;
      return done;`;
    const exit = once(relay.child, "exit");
    const answer = relay.call("webmcp_run_script", { code }).then(
      (result) => [`${result.structuredContent.output} calls`],
      () => [],
    );
    answer.then(() => relay.child.stdin.end());
    return { child: relay.child, claims: Promise.race([answer, exit.then(() => [])]) };
  },
};

/**
 * @param {string} job
 * @param {{name: string, afterMs: number}} [fault]
 */
async function play(job, fault) {
  const temporary = mkdtempSync(join(folder, "t"));
  const run = await jobs[job](temporary);
  const [started, exit] = [performance.now(), once(run.child, "exit")];
  const hasEnded = fault && (await Promise.race([exit, sleep(fault.afterMs)]));
  if (fault && !hasEnded) faults[fault.name](run, temporary);
  const ending = await Promise.race([
    exit,
    sleep(fault ? PATIENCE_MS + fault.afterMs : 20 * PATIENCE_MS, null, { ref: false }),
  ]);
  const ms = performance.now() - started;
  if (!ending) run.child.kill("SIGKILL");
  await sleep(500);
  const isTidy = processes(temporary).length + readdirSync(temporary).length === 0;
  return {
    ms,
    code: ending ? ending[0] : "hung",
    claims: ending ? await run.claims : [],
    isTidy,
    wasStruck: !hasEnded,
  };
}

for (const job of Object.keys(jobs)) {
  const whole = await play(job);
  console.log(
    `${job}: exit ${whole.code} and ${whole.claims.length} claims, undisturbed, in ${Math.round(whole.ms)} ms`,
  );
  for (let seed = 0; seed < Number(rounds); seed++) {
    const name = Object.keys(faults)[seed % Object.keys(faults).length];
    const share = createHash("sha256").update(`${job} ${seed}`).digest()[0] / 256;
    const { code, claims, isTidy, wasStruck } = await play(job, { name, afterMs: whole.ms * share * 0.9 });
    const untrue = claims.filter((claim) => !whole.claims.includes(claim));
    const troubles = [code === "hung" && "hung", !isTidy && "left something behind", ...untrue].filter(Boolean);
    if (troubles.length > 0) process.exitCode = 1;
    console.log(
      `  seed ${seed}, ${wasStruck ? name : "too late"} at ${Math.round(share * 90)}%: exit ${code}, ${claims.length} claims. ${troubles.join("; ")}`,
    );
  }
}
