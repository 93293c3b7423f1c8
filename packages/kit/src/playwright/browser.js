// The switches that turn WebMCP on in Playwright's browser, and the flags that give wmcp the same one.

import { existsSync } from "node:fs";

/** @typedef {import("@playwright/test").LaunchOptions} LaunchOptions */

/** Chromium heeds only the last of a repeated switch. Playwright sets `--enable-features`, and never this one. */
const BLINK_FEATURES = "--enable-blink-features=";
const CHANNELS = ["chrome", "chrome-beta", "chrome-dev", "chrome-canary", "msedge"];

/** @param {string[]} [args] */
export function withWebMCP(args = []) {
  const own = args.findLast((arg) => arg.startsWith(BLINK_FEATURES))?.slice(BLINK_FEATURES.length);
  const features = new Set([...(own ? own.split(",") : []), "WebMCP"]);
  return [...args.filter((arg) => !arg.startsWith(BLINK_FEATURES)), BLINK_FEATURES + [...features].join(",")];
}

/**
 * @param {LaunchOptions} launchOptions
 * @param {string} bundled The path of Playwright's own Chromium, which may not be installed.
 */
export function browserFlags({ executablePath, channel, chromiumSandbox, args = [] }, bundled) {
  const flags = args.filter((arg) => arg.startsWith("--host-resolver-rules=")).map((arg) => `--chrome-arg=${arg}`);
  // Playwright's default. Its Chromium cannot start a sandbox on Ubuntu 24.04 and in most containers.
  if (!chromiumSandbox) flags.push("--no-sandbox");
  if (process.env.WMCP_CHROME) return flags;
  if (executablePath) return [...flags, `--chrome=${executablePath}`];
  if (channel && CHANNELS.includes(channel)) return [...flags, `--channel=${channel}`];
  return existsSync(bundled) ? [...flags, `--chrome=${bundled}`] : flags;
}
