#!/usr/bin/env node
// Runs the binary as if it had been started directly.

import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { constants as system } from "node:os";

import { binaryPath } from "../src/binary.js";

const COULD_NOT_TELL = 2;
const isWindows = process.platform === "win32";

/** @param {unknown} error */
function fail(error) {
  console.error(`wmcp: ${error instanceof Error ? error.message : error}`);
  process.exitCode = COULD_NOT_TELL;
}

/**
 * The child stays in this process group, so job control and a kill of the group reach it. A signal to the group
 * then comes to it twice within moments, which it takes for one.
 * @param {string} binary
 * @param {string[]} args
 */
function runAsChild(binary, args) {
  /** @type {NodeJS.Signals[]} */
  const signals = isWindows ? ["SIGINT", "SIGBREAK", "SIGHUP"] : ["SIGINT", "SIGTERM", "SIGHUP"];
  // A Windows console tells all its processes, and `kill` would end the child before it has written its report.
  const passOn = (/** @type {NodeJS.Signals} */ signal) => isWindows || child.kill(signal);
  for (const signal of signals) process.on(signal, passOn);

  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", fail);
  child.on("exit", (code, fatalSignal) => {
    for (const signal of signals) process.off(signal, passOn);
    // The code is for a signal that does not end Node, such as SIGPIPE.
    process.exitCode = fatalSignal ? 128 + system.signals[fatalSignal] : (code ?? COULD_NOT_TELL);
    if (fatalSignal) process.kill(process.pid, fatalSignal);
  });
}

try {
  const binary = binaryPath();
  const args = process.argv.slice(2);
  accessSync(binary, constants.X_OK);
  // From 22.15, Node can replace itself with the binary.
  const execve = isWindows ? undefined : Reflect.get(process, "execve");
  if (execve) execve(binary, [binary, ...args], process.env);
  else runAsChild(binary, args);
} catch (error) {
  fail(error);
}
