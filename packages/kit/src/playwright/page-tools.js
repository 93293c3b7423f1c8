// What a test gets as `webmcp`.

import { test } from "@playwright/test";

import { callTool } from "./call.js";
import { settledTools } from "./frames.js";
import { inert } from "./text.js";

const LIST_TIMEOUT_MS = 5000;

export class PageTools {
  #page;
  #runner;

  /**
   * @param {import("@playwright/test").Page} page
   * @param {import("./runner.js").Runner} runner
   */
  constructor(page, runner) {
    this.#page = page;
    this.#runner = runner;
  }

  /**
   * The same for another page, such as a popup.
   * @param {import("@playwright/test").Page} page
   */
  on(page) {
    return new PageTools(page, this.#runner);
  }

  /**
   * The tools of all frames, once there are some and they have stopped changing.
   * @param {{ timeout?: number }} [options]
   */
  tools({ timeout = LIST_TIMEOUT_MS } = {}) {
    return test.step("webmcp.tools", () => settledTools(this.#page, timeout));
  }

  /**
   * Waits for the tool, calls it in this page, and gives its output. It throws if the tool does.
   * @param {string} tool
   * @param {object} [input]
   * @param {import("./call.js").CallOptions} [options]
   */
  call(tool, input = {}, options = {}) {
    const work = () => callTool(this.#page, checkedName(tool), checkedInput(input), options);
    return test.step(`webmcp.call ${inert(String(tool))}`, work);
  }

  /**
   * Runs `wmcp check` on a copy of this page.
   * @param {string} tool
   * @param {object} [input]
   * @param {import("./options.js").CheckOptions} [options]
   * @returns {Promise<import("./results.js").Proof>}
   */
  check(tool, input = {}, options = {}) {
    const work = () => {
      const call = { tool: checkedName(tool), input: checkedInput(input) };
      return this.#runner.run(this.#page, { command: "check", call, options });
    };
    return test.step(`webmcp.check ${inert(String(tool))}`, work);
  }

  /**
   * Runs `wmcp audit` on copies of this page.
   * @param {import("./options.js").AuditOptions} [options]
   * @returns {Promise<import("./results.js").AuditReport>}
   */
  audit(options = {}) {
    return test.step("webmcp.audit", () => this.#runner.run(this.#page, { command: "audit", options }));
  }
}

/** @param {unknown} name */
export function checkedName(name) {
  if (typeof name === "string" && /^[\w.-]+$/.test(name)) return name;
  throw new TypeError("A tool's name is a string of letters, digits, _, - and .");
}

/** @param {unknown} input */
function checkedInput(input) {
  if (input && typeof input === "object" && !Array.isArray(input)) return input;
  throw new TypeError("A tool's input is an object.");
}
