// The npm packages as a user gets them.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { POSIX_ONLY } from "../../../crates/wmcp/tests/mcp/support.mjs";
import { ownPlatform, PLATFORMS } from "../src/platforms.js";
import { installProject } from "./project.mjs";
import { SECRETS, serveSite } from "./site.mjs";

const home = mkdtempSync(join(tmpdir(), "wmcp-npm-"));
let project;
let site;
before(async () => {
  site = await serveSite();
  project = await installProject(home);
});
after(() => {
  site.close();
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

const readJson = (path) => JSON.parse(readFileSync(join(project.folder, path), "utf8"));

test("the packages have the binary's version, and no install script", async () => {
  const version = (await project.succeed("wmcp --version")).trim().split(" ")[1];
  for (const name of ["wmcp-cli", ownPlatform().name, "wmcp-kit"]) {
    const manifest = readJson(`node_modules/${name}/package.json`);
    assert.deepEqual([manifest.version, manifest.scripts], [version, undefined], name);
  }
  assert.deepEqual(
    Object.entries(readJson("node_modules/wmcp-cli/package.json").optionalDependencies),
    PLATFORMS.map(({ name }) => [name, version]),
  );
});

test("with no Rust, wmcp audits demo:shop", async () => {
  assert.notEqual((await project.run("cargo --version")).code, 0);
  const { code, stdout } = await project.run("wmcp audit demo:shop --tool add_to_cart --only probes --json");
  assert.equal(code, 1);
  assert.ok(JSON.parse(stdout).findings.some(({ rule }) => rule === "schema-violation"));
});

test("it serves as a relay", async (t) => {
  const client = new Client({ name: "test", version: "1" });
  const { env, folder: cwd } = project;
  await client.connect(new StdioClientTransport({ command: "wmcp", args: ["relay", "--headless"], env, cwd }));
  t.after(() => client.close());
  await client.callTool({ name: "open_page", arguments: { url: `${site.url}/frame.html?relayed` } });
  const { structuredContent } = await client.callTool({ name: "webmcp_tool_side", arguments: {} });
  assert.equal(structuredContent.output, "?relayed");
});

/** Starts wmcp in a process group of its own. */
function launch(t, args) {
  const child = spawn("wmcp", args, { env: project.env, cwd: project.folder, detached: true });
  const ended = once(child, "close");
  t.after(() => (child.kill(), ended));
  return { child, ended };
}

for (const [signal, receiver] of [
  ["SIGINT", "group"],
  ["SIGTERM", "process"],
]) {
  test(`after ${signal} to its ${receiver}, an audit writes its partial report`, POSIX_ONLY, async (t) => {
    const { child, ended } = launch(t, ["audit", `${site.url}/index.html`, "--json"]);
    const report = text(child.stdout);
    await once(site.server, "request");
    process.kill(receiver === "group" ? -child.pid : child.pid, signal);
    assert.deepEqual([await ended, JSON.parse(await report).partial], [[130, null], true]);
  });
}

test("a signal that ends the binary ends the command in the same way", POSIX_ONLY, async (t) => {
  const { child, ended } = launch(t, ["collect", "--listen", "0", "--json"]);
  await once(child.stdout, "data");
  // A Node that can replace itself with the binary has no child.
  const binary = Number(spawnSync("pgrep", ["-P", String(child.pid)], { encoding: "utf8" }).stdout) || child.pid;
  process.kill(binary, "SIGKILL");
  assert.deepEqual(await ended, [null, "SIGKILL"]);
});

test("without its binary, the command exits 2 and names the cause", () => {
  const modules = join(home, "broken/node_modules");
  cpSync(join(project.folder, "node_modules/wmcp-cli"), join(modules, "wmcp-cli"), { recursive: true });
  const install = ({ name }) => {
    mkdirSync(join(modules, name));
    writeFileSync(join(modules, name, "package.json"), '{"version": "0.0.1"}');
  };
  const assertFails = (cause, pretence = "") => {
    const args = ["--import", `data:text/javascript,${pretence}`, join(modules, "wmcp-cli/bin/wmcp.js")];
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
    assert.deepEqual([status, stdout], [2, ""]);
    assert.match(stderr, cause);
  };
  assertFails(/is not installed[^]*--omit=optional[^]*lockfile/);
  assertFails(/no binary for \w+ on s390x/, `Object.defineProperty(process, "arch", { value: "s390x" })`);
  if (process.platform === "linux") assertFails(/musl/, "process.report.getReport = () => ({ header: {} })");
  install(PLATFORMS.find((platform) => platform !== ownPlatform()));
  assertFails(/comes from another system/);
  install(ownPlatform());
  assertFails(/is at 0\.0\.1/);
});

test("a project that uses the kit passes tsc", async () => {
  assert.equal(await project.succeed("node node_modules/typescript/bin/tsc"), "");
});

test("the kit runs under Vitest", async () => {
  await project.succeed("node node_modules/vitest/vitest.mjs run --dir unit --reporter=json --outputFile=unit.json");
  assert.equal(readJson("unit.json").numPassedTests, 2);
});

test("the kit runs under Playwright, and leaves no secret in its results", async () => {
  const browser = project.env.WMCP_CHROME ?? browserOf(JSON.parse(await project.succeed("wmcp doctor --json")));
  await project.succeed("node node_modules/@playwright/test/cli.js test", {
    SITE: site.url,
    SECRETS: JSON.stringify(SECRETS),
    BROWSER_PATH: browser,
    WMCP_CHROME: undefined,
  });
  assert.equal(readJson("results.json").stats.expected, 9);

  const results = join(project.folder, "test-results");
  const paths = readdirSync(results, { recursive: true }).map((path) => join(results, path));
  const files = paths.filter((path) => statSync(path).isFile());
  assert.ok(files.some((path) => path.endsWith(".html")));
  for (const file of files) {
    const contents = readFileSync(file, "utf8");
    for (const secret of [...Object.values(SECRETS), btoa(`ada:${SECRETS.password}`)]) {
      assert.ok(!contents.includes(secret), `${file} has ${secret}`);
    }
  }
});

function browserOf({ checks }) {
  return /\((.*)\)/.exec(checks.find(({ name }) => name === "browser").detail)[1];
}
