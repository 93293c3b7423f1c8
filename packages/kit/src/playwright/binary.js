// Finds and runs the wmcp binary.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

/** That of `wmcp-cli`, beside the kit or in the project, or else the one on `PATH`. */
export async function findBinary() {
  // On Windows, a global install puts a script on PATH that only a shell can run. The package lies beside it.
  const globalFolders = (process.env.PATH ?? "").split(delimiter).filter((path) => existsSync(join(path, "wmcp.cmd")));
  const manifests = [process.cwd(), ...globalFolders].map((folder) => resolve(folder, "package.json"));
  for (const base of [import.meta.url, ...manifests]) {
    let cli;
    try {
      cli = createRequire(base).resolve("wmcp-cli");
    } catch {
      continue;
    }
    return /** @type {string} */ ((await import(pathToFileURL(cli).href)).binaryPath());
  }
  return "wmcp";
}

/**
 * @param {string} binary
 * @param {string[]} args
 * @param {{ input?: string, signal?: AbortSignal }} [options] After `signal`, it still waits for wmcp to end.
 */
export async function runBinary(binary, args, { input, signal } = {}) {
  signal?.throwIfAborted();
  const child = spawn(binary, args, { env: { ...process.env, NO_COLOR: "1" }, windowsHide: true });
  const stop = () => child.kill();
  signal?.addEventListener("abort", stop);
  // After bad usage it exits without reading, and says why itself.
  child.stdin.on("error", () => {}).end(input);
  try {
    const [[code], stdout, stderr] = await Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]);
    return { exitCode: /** @type {number | null} */ (code), stdout, stderr };
  } catch (cause) {
    const remedy = "Install wmcp-cli, put wmcp on PATH, or name the binary in the option `wmcp: { binary }`.";
    throw new Error(`Cannot start ${binary}: ${/** @type {Error} */ (cause).message}. ${remedy}`);
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}
