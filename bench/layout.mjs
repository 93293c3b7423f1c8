// Writes the linker script that puts the code which a relay runs side by side. ARCHITECTURE.md says why.
// Usage: node bench/layout.mjs WMCP CHROME > SCRIPT. WMCP is a release build with symbols. It needs valgrind and nm.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { connect, folder, serve } from "./support.mjs";

/** A pattern may take in this many bytes that the relay did not run. More makes the patterns fewer and shorter. */
const SLACK = 16_000;
/** The end of a Rust symbol, which changes with any edit. */
const HASH = /17h[0-9a-f]{16}E.*/;

const [wmcp, chrome] = process.argv.slice(2);

/** The symbols of the functions that a relay runs in ordinary use. */
async function profile() {
  const file = join(folder, "profile");
  const tracing = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", `--callgrind-out-file=${file}`];
  const relay = await connect(["valgrind", ...tracing, wmcp, "relay", "--headless", "--chrome", chrome]);
  const input = { tea: "green", qty: 2 };
  await relay.request("tools/list", {});
  await relay.call("open_page", { url: await serve("relay.html") });
  await relay.request("tools/list", {});
  for (let count = 0; count < 1000; count++) await relay.call("webmcp_tool_set_tea", input);
  await relay.call("webmcp_call_tool", { name: "set_tea", input });
  await relay.request("tools/call", { name: "webmcp_tool_set_tea", arguments: {} });
  await relay.call("webmcp_list_tools", {});
  await relay.call("chrome_take_snapshot", {});
  await relay.call("webmcp_search_registry", { query: "choosing a tea" });
  await relay.end();
  return new Set(readFileSync(file, "utf8").match(/(?<=^fn=)[^'\n]+/gm));
}

/** @typedef {{ name: string, size: number, wasRun: boolean }} Code */

/**
 * The shortest beginnings that cover the code that was run.
 * @param {Code[]} functions Their names agree in the first `length` characters.
 * @param {number} length
 * @returns {string[]}
 */
function prefixes(functions, length) {
  if (!functions.some(({ wasRun }) => wasRun)) return [];
  const unused = functions.reduce((sum, { size, wasRun }) => sum + (wasRun ? 0 : size), 0);
  const isWhole = functions.every(({ name }) => name.length <= length);
  if (unused <= SLACK || isWhole) return [functions[0].name.slice(0, length)];
  /** @type {Map<string, Code[]>} */
  const groups = new Map();
  for (const code of functions) {
    const next = code.name.charAt(length);
    if (!groups.get(next)?.push(code)) groups.set(next, [code]);
  }
  return [...groups.values()].flatMap((group) => prefixes(group, length + 1));
}

const run = await profile();
const symbols = execFileSync("nm", ["--print-size", wmcp], { encoding: "utf8", maxBuffer: 1 << 28 });
const functions = [...symbols.matchAll(/^\w+ (\w+) [tT] (_[ZR]\S+)$/gm)].map(([, size, symbol]) => ({
  name: symbol.replace(HASH, "17h"),
  size: parseInt(size, 16),
  wasRun: run.has(symbol),
}));
const patterns = prefixes(functions, 0).map((prefix) => `    *(.text*.${prefix}*)\n`);
console.log(`/* Written by \`make layout\`. */
SECTIONS {
  .text.relay : {
${patterns.sort().join("")}    *sqlite3*(.text .text.*)
  }
} INSERT BEFORE .text;`);
