// The options of `check` and `audit`, and the flags that they become.

/**
 * @typedef {object} WmcpOptions For every check and audit.
 * @property {string} [binary] The default is that of `wmcp-cli`, or else `wmcp` on `PATH`.
 * @property {string[]} [args] More flags. A command line is no place for a secret.
 * @property {Record<string, string>} [headers] More headers for the page's origin.
 * @property {object[]} [setup] Steps to take on each clean page, such as `{ tool, input }`.
 * @property {string} [keepState] A file to keep the state in, secrets included, so that replay commands can read it.
 */

/**
 * @typedef {object} CheckFlags
 * @property {"once" | "retry"} [mode] The default, `retry`, makes the call twice.
 * @property {boolean} [submit] Submit a form that waits for a person.
 * @property {string} [frame] Part of the URL of the tool's frame.
 * @property {string[]} [watch] Decide by these alone.
 */

/**
 * @typedef {object} AuditFlags
 * @property {string[]} [tools]
 * @property {("lint" | "probes" | "effects" | "sequences")[]} [only]
 * @property {boolean} [crawl]
 * @property {number} [budget] In seconds.
 * @property {number} [minMeasured] The percentage of probes below which the audit could not tell.
 * @property {"error" | "warning" | "info" | "never"} [failOn]
 * @property {string} [baseline]
 */

/** @typedef {WmcpOptions & CheckFlags} CheckOptions */
/** @typedef {WmcpOptions & AuditFlags} AuditOptions */

const SHARED = ["binary", "args", "headers", "setup", "keepState"];

/** @type {Record<"check" | "audit", Record<string, string>>} */
const FLAGS = {
  check: { mode: "--mode", submit: "--submit", frame: "--frame", watch: "--watch" },
  audit: {
    tools: "--tool",
    only: "--only",
    crawl: "--crawl",
    budget: "--budget",
    minMeasured: "--min-measured",
    failOn: "--fail-on",
    baseline: "--baseline",
  },
};

/**
 * wmcp judges the values.
 * @param {"check" | "audit"} command
 * @param {CheckOptions | AuditOptions} options
 */
export function flagsOf(command, options) {
  const flags = [];
  for (const [option, given] of Object.entries(options)) {
    if (SHARED.includes(option)) continue;
    const flag = FLAGS[command][option];
    if (!flag) {
      const known = [...Object.keys(FLAGS[command]), ...SHARED].join(", ");
      throw new TypeError(`${command} has no option ${option}. It has ${known}.`);
    }
    for (const value of [given].flat()) {
      if (value === true) flags.push(flag);
      else if (value !== false && value !== undefined) flags.push(`${flag}=${value}`);
    }
  }
  return [...flags, ...(options.args ?? [])];
}
