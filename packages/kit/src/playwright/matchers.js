// Playwright's `expect`, with matchers for tools, checks and audits.

import { expect as base } from "@playwright/test";

import { listUntil, namesIn, offersOf } from "./frames.js";
import { checkedName } from "./page-tools.js";
import { RUNS, VERDICTS } from "./results.js";

/** @typedef {{ isNot: boolean, timeout: number }} MatcherState */
/** @typedef {import("./results.js").Proof} Proof */

/**
 * @typedef {object} Judgement
 * @property {string} name The matcher's.
 * @property {string} subject
 * @property {boolean | undefined} holds Undefined if it was not measured, which fails with and without `.not`.
 * @property {string} expected
 * @property {string} received
 * @property {string} [details]
 */

const AUDIT_OUTCOMES = ["a pass", "findings that fail it"];

const matchers = {
  /**
   * Waits for a frame to offer the tool. With `.not`, for the page's tools to settle without it.
   * @this {MatcherState}
   * @param {import("@playwright/test").Page} page
   * @param {string} tool
   * @param {import("./frames.js").FindOptions} [options]
   */
  async toHaveTool(page, tool, { frame, timeout } = {}) {
    if (typeof page?.mainFrame !== "function") throw new TypeError("toHaveTool takes a page.");
    checkedName(tool);
    const listing = await listUntil(page, timeout ?? this.timeout, (listing, isQuiet) => {
      const isOffered = offersOf(listing, tool, frame).length > 0;
      return this.isNot ? !isOffered && isQuiet && listing.offers.length > 0 : isOffered;
    });
    const isOffered = offersOf(listing, tool, frame).length > 0;
    return conclude(this, {
      name: "toHaveTool",
      subject: "page",
      holds: !isOffered && listing.delay ? undefined : isOffered,
      expected: `the tool ${tool}${frame ? " in the given frame" : ""}`,
      received: `the page has ${namesIn(listing)}`,
    });
  },

  /**
   * The verdict is any that passes. An honest refusal is one.
   * @this {MatcherState}
   * @param {Proof} proof
   */
  toPassCheck(proof) {
    const run = runOf(proof, "check");
    const holds = proof.verdict.status === "PASS";
    return conclude(this, { ...judged(proof, run, holds), name: "toPassCheck", expected: "a verdict that passes" });
  },

  /**
   * @this {MatcherState}
   * @param {Proof} proof
   * @param {import("./results.js").Verdict} verdict
   */
  toHaveVerdict(proof, verdict) {
    const run = runOf(proof, "check");
    if (!VERDICTS.includes(verdict)) throw new TypeError(`toHaveVerdict takes one of ${VERDICTS.join(", ")}.`);
    const holds = proof.verdict.code === verdict;
    return conclude(this, { ...judged(proof, run, holds), name: "toHaveVerdict", expected: verdict });
  },

  /**
   * The audit's exit code is 0. With `.not`, it is 1.
   * @this {MatcherState}
   * @param {import("./results.js").AuditReport} report
   */
  toPassAudit(report) {
    const { exitCode, printed } = runOf(report, "audit");
    const outcome = AUDIT_OUTCOMES[exitCode];
    return conclude(this, {
      name: "toPassAudit",
      subject: "audit",
      holds: outcome ? exitCode === 0 : undefined,
      expected: "a pass",
      received: outcome ?? `it could not tell (exit code ${exitCode})`,
      details: printed,
    });
  },
};

// An inferred type would name Playwright's inner packages, which pnpm hides from the kit.
/** @type {import("@playwright/test").Expect<typeof matchers>} */
export const expect = base.extend(matchers);

/**
 * @param {object} result
 * @param {"check" | "audit"} command
 */
function runOf(result, command) {
  const run = RUNS.get(result);
  if (run?.command === command) return run;
  throw new TypeError(`This matcher takes the result of \`await webmcp.${command}()\`.`);
}

/**
 * @param {Proof} proof
 * @param {import("./results.js").Run} run
 * @param {boolean} holds
 */
function judged({ tool, verdict }, { exitCode, printed }, holds) {
  const isMeasured = exitCode === 0 || exitCode === 1;
  return {
    subject: `check of ${tool}`,
    holds: isMeasured ? holds : undefined,
    received: verdict.code,
    details: printed,
  };
}

/**
 * @param {MatcherState} state
 * @param {Judgement} judgement
 */
function conclude({ isNot }, { name, subject, holds, expected, received, details }) {
  const paragraphs = [
    `expect(${subject})${isNot ? ".not" : ""}.${name}() failed`,
    `Expected: ${isNot ? "not " : ""}${expected}\nReceived: ${received}`,
    holds === undefined && "What was not measured passes neither with nor without .not.",
    details,
  ];
  return { name, pass: holds ?? isNot, message: () => paragraphs.filter(Boolean).join("\n\n") };
}
