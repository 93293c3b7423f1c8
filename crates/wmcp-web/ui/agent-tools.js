// The inspector's own WebMCP tools, with which an agent runs an audit while a person watches.

import { post, read } from "./api.js";

/** @typedef {{ type: "string" | "integer", description: string, enum?: string[], minimum?: number }} Parameter */

/** Replies stay short enough for an agent's context. */
const FINDINGS_AT_ONCE = 4;
const REPORT_BEGINNING = 1000;

/**
 * @param {Parameter} parameter
 * @param {any} value
 */
const allows = (parameter, value) =>
  parameter.type === "integer"
    ? Number.isInteger(value) && value >= (parameter.minimum ?? 0)
    : typeof value === "string" && (parameter.enum?.includes(value) ?? true);

/**
 * @param {Omit<ModelContextTool, "inputSchema" | "execute">} tool
 * @param {Record<string, Parameter>} properties
 * @param {string[]} required
 * @param {(input: any) => Promise<object>} work
 */
function offer(tool, properties, required, work) {
  const refusal = (/** @type {string} */ code, /** @type {string} */ message) => ({ ok: false, code, message });
  document.modelContext?.registerTool({
    ...tool,
    inputSchema: { type: "object", properties, required, additionalProperties: false },
    async execute(input) {
      const isWrong = (/** @type {string} */ name) =>
        !Object.hasOwn(properties, name) || !allows(properties[name], input[name]);
      if ([...Object.keys(input), ...required].some(isWrong)) {
        return refusal(
          "INVALID_ARGUMENT",
          `The input must follow this schema: ${JSON.stringify({ properties, required })}`,
        );
      }
      return work(input).then(
        (result) => ({ ok: true, ...result }),
        (error) => refusal("REFUSED", error.message),
      );
    },
  });
}

offer(
  {
    name: "list_targets",
    description: "Lists the pages that can be audited: those that the person has opened or configured, and the demos.",
    annotations: { readOnlyHint: true },
  },
  {},
  [],
  async () => ({ targets: (await read("state")).targets }),
);

offer(
  {
    name: "run_audit",
    description:
      "Starts an audit of a page's WebMCP tools, and returns at once. It takes up to a few minutes; get_findings tells how far it is.",
  },
  { target: { type: "string", description: 'One of the pages from list_targets, such as "demo:shop".' } },
  ["target"],
  async ({ target }) => ({ audit: (await post("audit", { target })).state, target }),
);

offer(
  {
    name: "get_findings",
    description: "Gives the state of the latest audit and its findings so far, the gravest first and a few at a time.",
    annotations: { readOnlyHint: true, untrustedContentHint: true },
  },
  {
    severity: { type: "string", enum: ["error", "warning", "info"], description: "Only findings of this severity." },
    offset: { type: "integer", minimum: 0, description: "How many findings to skip." },
  },
  [],
  async ({ severity, offset = 0 }) => {
    const { audit, findings } = await read("findings");
    const chosen = /** @type {any[]} */ (findings).filter((finding) => !severity || finding.severity === severity);
    const brief = (/** @type {any} */ { rule, severity, tool, message, source, originalSource }) => ({
      rule,
      severity,
      tool,
      message: message.slice(0, 200),
      source: originalSource ?? source,
    });
    const end = offset + FINDINGS_AT_ONCE;
    return {
      audit: audit.state,
      verdict: audit.verdict ?? undefined,
      target: audit.target,
      cause: audit.cause ?? undefined,
      total: chosen.length,
      findings: chosen.slice(offset, end).map(brief),
      nextOffset: end < chosen.length ? end : undefined,
    };
  },
);

offer(
  {
    name: "export_report",
    description:
      "Saves the report of the finished audit as a file on this computer, and gives its path and its beginning.",
    annotations: { untrustedContentHint: true },
  },
  {
    format: { type: "string", enum: ["markdown", "html", "json", "sarif", "junit"], description: "The file's format." },
  },
  ["format"],
  async ({ format }) => {
    const { file, text } = await post("export", { format });
    return { file, characters: text.length, beginning: text.slice(0, REPORT_BEGINNING) };
  },
);
