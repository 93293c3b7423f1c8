// Finds the binary that npm installed for this platform.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

import { binaryIn, ownPlatform, PLATFORMS } from "./platforms.js";

const BUILD_IT = "Build wmcp with cargo instead; docs/install.md in its repository says how.";

/** The path of the `wmcp` binary. If there is none, it throws an error that says why. */
export function binaryPath() {
  const platform = ownPlatform();
  if (!platform) throw new Error(`there is no binary for ${process.platform} on ${process.arch}. ${BUILD_IT}`);
  if (platform.os === "linux" && !hasGlibc()) {
    throw new Error(`the binary for Linux needs glibc, and this system has musl or another C library. ${BUILD_IT}`);
  }
  const manifest = manifestOf(platform.name);
  if (!manifest) throw new Error(whyMissing(platform.name));
  const wanted = versionIn(new URL("../package.json", import.meta.url));
  const found = versionIn(manifest);
  if (found !== wanted) {
    throw new Error(`wmcp-cli is at ${wanted}, but ${platform.name} is at ${found}. Install one version of both.`);
  }
  return join(dirname(manifest), binaryIn(platform));
}

function hasGlibc() {
  // A report that includes the network looks up the names of open sockets.
  const wasExcluded = Reflect.get(process.report, "excludeNetwork");
  Reflect.set(process.report, "excludeNetwork", true);
  const { header } = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  Reflect.set(process.report, "excludeNetwork", wasExcluded ?? false);
  return Boolean(header.glibcVersionRuntime);
}

/** @param {string} name */
function manifestOf(name) {
  try {
    return createRequire(import.meta.url).resolve(`${name}/package.json`);
  } catch {
    return undefined;
  }
}

/** @param {string | URL} manifest */
function versionIn(manifest) {
  return JSON.parse(readFileSync(manifest, "utf8")).version;
}

/** @param {string} name */
function whyMissing(name) {
  const other = PLATFORMS.find((platform) => manifestOf(platform.name));
  if (other) {
    return (
      `this system needs the package ${name}, but ${other.name} is installed. ` +
      "node_modules comes from another system or another build of Node. Remove it, and install again here."
    );
  }
  return [
    `the package ${name}, which holds the binary, is not installed. It is an optional dependency of wmcp-cli.`,
    "  If you installed with --omit=optional, install again with --include=optional.",
    "  If the lockfile was written on another system and lacks it, remove that and node_modules, and install again.",
    "  If you installed from tarballs, install this package's tarball too.",
  ].join("\n");
}
