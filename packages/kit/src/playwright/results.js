// What `check` and `audit` give: wmcp's JSON, of which the main fields are typed here.

export const VERDICTS = /** @type {const} */ ([
  "EFFECT_CONFIRMED",
  "HONEST_REFUSAL",
  "IDEMPOTENT",
  "FALSE_SUCCESS",
  "SILENT_EFFECT",
  "WRONG_EFFECT",
  "DUPLICATE_EFFECT",
  "NO_EFFECT",
]);

/** @typedef {typeof VERDICTS[number]} Verdict */

/**
 * @typedef {object} Proof
 * @property {string} tool
 * @property {any} input
 * @property {{ status: "PASS" | "FAIL" | "INCONCLUSIVE", code: Verdict | "INCONCLUSIVE", reason: string }} verdict
 * @property {{ status: string, output: any, error: string | null, claim: string }[]} calls
 * @property {{ source: string, where: string, before: any, after: any }[]} state The changes that decided.
 * @property {string} [replay]
 */

/**
 * @typedef {object} Finding
 * @property {string} rule
 * @property {"error" | "warning" | "info"} severity
 * @property {string | null} tool
 * @property {string} message
 * @property {string} [path]
 * @property {string | null} replay
 */

/**
 * @typedef {object} AuditReport
 * @property {Record<"tools" | "probes" | "honoured" | "violated" | "notMeasured" | "errors" | "warnings", number>} summary
 * @property {Finding[]} findings
 * @property {{ tool: string, path: string, keyword: string, verdict: string, reason: string }[]} probes
 * @property {{ tool: string, rule: string, verdict: string, reason: string }[]} checks
 * @property {string[]} warnings
 */

/**
 * @typedef {object} Run
 * @property {"check" | "audit"} command
 * @property {number} exitCode
 * @property {string} printed What wmcp printed for a person.
 */

/** The run behind each result, for the matchers. @type {WeakMap<object, Run>} */
export const RUNS = new WeakMap();
