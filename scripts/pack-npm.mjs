// Packs wmcp-cli, this platform's binary package and wmcp-kit, at Cargo's version.

import { execSync } from "node:child_process";
import {
  chmodSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

import { create } from "tar";

import { binaryIn, ownPlatform, PLATFORMS } from "../packages/cli/src/platforms.js";

/** @typedef {{ manifest: Record<string, any>, files: Record<string, string> }} Package Its files are sources by path. */

const USAGE = "Usage: node scripts/pack-npm.mjs BINARY [--out FOLDER] [--no-compression]";
const ROOT = fileURLToPath(new URL("..", import.meta.url));

function cargoVersion() {
  const version = /^version = "(.+)"/m.exec(readFileSync(join(ROOT, "Cargo.toml"), "utf8"))?.[1];
  if (!version) throw new Error("Cargo.toml has no version.");
  return version;
}

/** npm accepts provenance only from the repository that a package names. */
function repository() {
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: name } = process.env;
  return server && name ? { type: "git", url: `git+${server}/${name}.git` } : undefined;
}

/**
 * @param {string} folder Under `packages/`.
 * @param {object} [fields] To add to its manifest.
 * @returns {Package}
 */
function sourcePackage(folder, fields) {
  const source = join(ROOT, "packages", folder);
  const manifest = JSON.parse(readFileSync(join(source, "package.json"), "utf8"));
  const files = Object.fromEntries([...manifest.files, "README.md"].map((path) => [path, join(source, path)]));
  return { manifest: { ...manifest, scripts: undefined, ...fields }, files };
}

/**
 * @param {string} binary
 * @returns {Package}
 */
function binaryPackage(binary) {
  const platform = ownPlatform();
  if (!platform) throw new Error(`There is no package for ${process.platform} on ${process.arch}.`);
  if (!statSync(binary, { throwIfNoEntry: false })?.isFile()) throw new Error(`There is no binary at ${binary}.`);
  const manifest = {
    name: platform.name,
    description: "The binary of wmcp for one platform. Install wmcp-cli, which chooses it",
    license: "Apache-2.0",
    os: [platform.os],
    cpu: platform.cpu,
    libc: platform.os === "linux" ? ["glibc"] : undefined,
    // Yarn would otherwise keep the binary in a zip file.
    preferUnplugged: true,
  };
  return { manifest, files: { [binaryIn(platform)]: binary } };
}

/**
 * @param {Package} contents
 * @param {{ version: string, out: string, level: number }} options
 */
async function pack({ manifest, files }, { version, out, level }) {
  const stage = mkdtempSync(join(tmpdir(), "wmcp-pack-"));
  const file = join(out, `${manifest.name}-${version}.tgz`);
  try {
    for (const [path, source] of Object.entries({ ...files, LICENSE: join(ROOT, "LICENSE") })) {
      const copy = join(stage, "package", path);
      cpSync(source, copy, { recursive: true, dereference: true });
      if (path.startsWith("bin/")) chmodSync(copy, 0o755);
    }
    const stamped = { name: manifest.name, ...manifest, version, repository: repository() };
    writeFileSync(join(stage, "package/package.json"), `${JSON.stringify(stamped, null, 2)}\n`);
    // Files alone, as `npm pack` writes them.
    await create({ file, cwd: stage, gzip: { level }, portable: true }, filesUnder(stage));
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
  return file;
}

/** @param {string} folder */
function filesUnder(folder) {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return paths.filter((path) => statSync(join(folder, path)).isFile()).sort();
}

async function main() {
  const { values, positionals } = parseArgs({
    options: { out: { type: "string", default: join(ROOT, "target/npm") }, "no-compression": { type: "boolean" } },
    allowPositionals: true,
  });
  if (positionals.length !== 1) throw new Error(USAGE);
  const version = cargoVersion();
  const optionalDependencies = Object.fromEntries(PLATFORMS.map(({ name }) => [name, version]));
  const packages = [
    binaryPackage(positionals[0]),
    sourcePackage("cli", { optionalDependencies }),
    sourcePackage("kit"),
  ];

  execSync("npm run --silent prepare --workspace wmcp-kit", { cwd: ROOT, stdio: ["ignore", 2, 2] });
  const options = { version, out: resolve(values.out), level: values["no-compression"] ? 0 : 9 };
  mkdirSync(options.out, { recursive: true });
  for (const contents of packages) console.log(await pack(contents, options));
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 2;
});
