// A user's project, outside the checkout, with the tarballs installed and no Rust on its PATH.

import assert from "node:assert/strict";
import { exec, execFile, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { environment, WMCP } from "../../../crates/wmcp/tests/mcp/support.mjs";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const TOOLS = ["typescript", "vitest", "@playwright/test", "@types/node"];

/** Half of a debug binary on Linux is its symbols. */
function smallerBinary(folder) {
  const stripped = join(folder, "wmcp");
  return process.platform === "linux" && spawnSync("strip", ["-o", stripped, WMCP]).status === 0 ? stripped : WMCP;
}

/** `WMCP_TARBALLS` names a folder of tarballs to test in place of new ones. */
async function tarballsIn(folder) {
  if (process.env.WMCP_TARBALLS) {
    cpSync(process.env.WMCP_TARBALLS, folder, { recursive: true });
  } else {
    // Compressing a debug binary would take longer than all the tests.
    const args = [
      join(ROOT, "scripts/pack-npm.mjs"),
      smallerBinary(dirname(folder)),
      "--out",
      folder,
      "--no-compression",
    ];
    await promisify(execFile)(process.execPath, args);
  }
  return readdirSync(folder).map((name) => `../${basename(folder)}/${name}`);
}

function userEnvironment(home) {
  const has = (folder, name) => existsSync(join(folder, name)) || existsSync(join(folder, `${name}.exe`));
  const isClean = (folder) => !["cargo", "rustc", "wmcp"].some((name) => has(folder, name)) && !folder.startsWith(ROOT);
  const inherited = Object.entries(environment(home)).filter(([name]) => !/^(npm_|path$|node_test)/i.test(name));
  const path = [join(home, "project/node_modules/.bin"), ...process.env.PATH.split(delimiter).filter(isClean)];
  return { ...Object.fromEntries(inherited), PATH: path.join(delimiter), npm_config_cache: join(home, "npm-cache") };
}

/** npm is offline and its cache is empty, so nothing can be fetched by name. The rest comes from the checkout. */
export async function installProject(home) {
  const folder = join(home, "project");
  const env = userEnvironment(home);
  const inModules = (base, name) => join(base, "node_modules", name);
  const run = (command, more) =>
    new Promise((resolve) => {
      const options = { cwd: folder, env: { ...env, ...more }, maxBuffer: 1 << 26 };
      exec(command, options, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? error?.signal ?? 0, stdout, stderr }),
      );
    });
  const succeed = async (command, more) => {
    const { code, stdout, stderr } = await run(command, more);
    assert.equal(code, 0, `${command}\n${stdout}\n${stderr}`);
    return stdout;
  };

  const tarballs = await tarballsIn(join(home, "tarballs"));
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), "{}");
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, "packages/kit/package.json"), "utf8"));
  for (const name of Object.keys(dependencies)) {
    cpSync(inModules(ROOT, name), inModules(folder, name), { recursive: true });
  }
  await succeed(`npm install --offline --no-audit --no-fund --save-dev ${tarballs.join(" ")}`);
  for (const name of TOOLS) {
    mkdirSync(dirname(inModules(folder, name)), { recursive: true });
    symlinkSync(inModules(ROOT, name), inModules(folder, name), "junction");
  }
  cpSync(fileURLToPath(new URL("project", import.meta.url)), folder, { recursive: true });
  return { folder, env, run, succeed };
}
