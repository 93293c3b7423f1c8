// Runs wmcp from the state of a test's page, and attaches its reports to the test.

import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

import { findBinary, runBinary } from "./binary.js";
import { flagsOf } from "./options.js";
import { RUNS } from "./results.js";
import { stateOf } from "./state.js";
import { inertLines } from "./text.js";

/**
 * @typedef {object} Job
 * @property {"check" | "audit"} command
 * @property {import("./options.js").CheckOptions | import("./options.js").AuditOptions} options
 * @property {{ tool: string, input: object }} [call]
 */

/**
 * @typedef {object} Surroundings What the test's own options say.
 * @property {import("@playwright/test").BrowserContext} context
 * @property {import("./state.js").Access} access That of `context`.
 * @property {string[]} browserFlags
 * @property {import("./options.js").WmcpOptions} defaults
 */

const REPLAY_NOTE =
  "A replay command reads this test's cookies and storage from standard input, and they were not kept.\n" +
  "To get commands that read them from a file, pass { keepState: FILE }.";

export class Runner {
  #testInfo;
  #surroundings;
  #ending = new AbortController();
  /** @type {Promise<unknown>[]} */
  #runs = [];

  /**
   * @param {import("@playwright/test").TestInfo} testInfo
   * @param {Surroundings} surroundings
   */
  constructor(testInfo, surroundings) {
    this.#testInfo = testInfo;
    this.#surroundings = surroundings;
  }

  /**
   * @param {import("@playwright/test").Page} page
   * @param {Job} job
   * @returns {Promise<any>}
   */
  run(page, job) {
    const running = this.#run(page, job, `wmcp-${job.command}-${this.#runs.length + 1}`);
    this.#runs.push(running);
    return running;
  }

  /** Interrupts what a test has left running, as one that timed out does. An audit still writes its report. */
  async end() {
    this.#ending.abort();
    await Promise.allSettled(this.#runs);
  }

  /**
   * @param {import("@playwright/test").Page} page
   * @param {Job} job
   * @param {string} label
   */
  async #run(page, { command, call, options: given }, label) {
    const { context, access, browserFlags, defaults } = this.#surroundings;
    const options = {
      ...defaults,
      ...given,
      args: [...(defaults.args ?? []), ...(given.args ?? [])],
      headers: { ...defaults.headers, ...given.headers },
    };
    const flags = flagsOf(command, options);
    const binary = options.binary ?? (await findBinary());
    // Another context may be another user's.
    const { url, state } = await stateOf(page, page.context() === context ? access : {}, options.headers);
    const stateJson = JSON.stringify(state);
    if (options.keepState) await writePrivate(options.keepState, stateJson);

    const folder = this.#testInfo.outputPath(label);
    const [report, inputFile, setupFile] = ["report.json", "input.json", "setup.jsonl"].map((name) =>
      join(folder, name),
    );
    const args = [command, url, `--storage-state=${options.keepState ?? "-"}`, `--report=${report}`];
    let ended;
    try {
      await mkdir(folder, { recursive: true });
      if (call) {
        await writePrivate(inputFile, JSON.stringify(call.input));
        args.push(`--tool=${call.tool}`, `--input=@${inputFile}`);
      }
      if (options.setup) {
        await writePrivate(setupFile, options.setup.map((step) => JSON.stringify(step)).join("\n"));
        args.push(`--setup=${setupFile}`);
      }
      args.push(...notOverridden(browserFlags, flags), ...flags);
      ended = await runBinary(binary, args, { input: stateJson, signal: this.#ending.signal });
    } finally {
      await Promise.all([inputFile, setupFile].map((file) => rm(file, { force: true })));
    }

    const { exitCode, stdout, stderr } = ended;
    if (exitCode === null || !existsSync(report)) {
      throw new Error(`wmcp ${command} gave no result (exit code ${exitCode}).\n${inertLines(stderr)}`);
    }
    await this.#attach(binary, report, label);
    const result = JSON.parse(await readFile(report, "utf8"));
    const complaints = stderr.split("\n").filter((line) => /^(error|warning)\b/.test(line));
    const printed = [stdout, complaints.join("\n")].map(inertLines);
    if (command === "check" && result.replay) printed.push(inertLines(`replay  ${result.replay}`));
    if (!options.keepState && printed.join().includes("--storage-state")) printed.push(REPLAY_NOTE);
    RUNS.set(result, { command, exitCode, printed: printed.filter(Boolean).join("\n\n") });
    return result;
  }

  /**
   * The HTML is rendered afterwards. Asked for in the run, it would have screenshots, which hide no secret.
   * @param {string} binary
   * @param {string} report
   * @param {string} label
   */
  async #attach(binary, report, label) {
    await this.#testInfo.attach(`${label}.json`, { path: report, contentType: "application/json" });
    const html = report.replace(/json$/, "html");
    const { exitCode, stderr } = await runBinary(binary, ["report", report, html]);
    if (exitCode !== 0) throw new Error(`wmcp could not render its report.\n${inertLines(stderr)}`);
    await this.#testInfo.attach(`${label}.html`, { path: html, contentType: "text/html" });
  }
}

/**
 * wmcp refuses a flag that is given twice, so the user's takes the place of ours.
 * @param {string[]} ours
 * @param {string[]} users
 */
function notOverridden(ours, users) {
  const subjectOf = (/** @type {string} */ flag) => flag.split("=")[0].replace(/^--channel$/, "--chrome");
  const taken = new Set(users.map(subjectOf));
  return ours.filter((flag) => subjectOf(flag) === "--chrome-arg" || !taken.has(subjectOf(flag)));
}

/**
 * @param {string} path
 * @param {string} text
 */
async function writePrivate(path, text) {
  await mkdir(dirname(path), { recursive: true });
  // A file that exists would keep its mode.
  await rm(path, { force: true });
  await writeFile(path, text, { mode: 0o600 });
}
