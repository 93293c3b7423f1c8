// wmcp's peak memory over the size of the data, for a large reply and a large stored value. Linux only.
// Usage: node bench/memory.mjs WMCP CHROME

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { connect, env, folder, megabytes, serve } from "./support.mjs";

const [REPLY, STORED] = [10e6, 5e6];
const [wmcp, chrome] = process.argv.slice(2);
const origin = await serve("large.html");

/**
 * @param {string[]} words
 * @param {number} code With which it must exit.
 */
async function peakOf(words, code) {
  const child = spawn(wmcp, [...words, "--json", "--chrome", chrome], { env, cwd: folder, stdio: "ignore" });
  let peak = 0;
  const watch = setInterval(() => (peak = megabytes(child.pid, "VmHWM") || peak), 2);
  const [exit] = await once(child, "exit");
  clearInterval(watch);
  if (exit !== code) throw new Error(`${words[0]} exited with ${exit}`);
  return peak;
}

/** @param {string} url */
async function relayed(url) {
  const relay = await connect([wmcp, "relay", "--headless", "--chrome", chrome]);
  await relay.call("open_page", { url });
  const { resultId } = (await relay.call("webmcp_tool_export", {})).structuredContent;
  await relay.call("webmcp_read_result", { resultId, pointer: "/data", offset: 100_000 });
  const peak = megabytes(relay.child.pid, "VmHWM");
  await relay.end();
  return peak;
}

/** @type {Record<string, Record<string, string>>} */
const table = {};
for (const shape of ["records", "numbers", "text"]) {
  const [reply, stored] = [`${origin}/?shape=${shape}&reply=${REPLY}`, `${origin}/?shape=${shape}&stored=${STORED}`];
  const steps = [{ call: "export", expect: { output: { data: { $not: { $contains: "tea" } } } } }];
  writeFileSync(join(folder, "a.test.json"), JSON.stringify({ target: reply, tests: [{ name: "a", steps }] }));
  const ratio = (/** @type {number} */ peak, /** @type {number} */ bytes) =>
    `${((peak * 1e6) / bytes).toFixed(1)} (${peak} MB)`;
  table[shape] = {
    call: ratio(await peakOf(["call", reply, "export"], 0), REPLY),
    test: ratio(await peakOf(["test"], 0), REPLY),
    relay: ratio(await relayed(reply), REPLY),
    check: ratio(await peakOf(["check", stored, "--tool", "add_note", "--input", '{"name": "Tea"}'], 1), STORED),
  };
}
console.table(table);
