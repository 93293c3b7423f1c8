// For Playwright Test: the `webmcp` fixture and its matchers.

/** @typedef {import("./frames.js").PageTool} PageTool */
/** @typedef {import("./results.js").Proof} Proof */
/** @typedef {import("./results.js").AuditReport} AuditReport */
/** @typedef {import("./options.js").WmcpOptions} WmcpOptions */
/** @typedef {import("./fixtures.js").TestOptions} TestOptions */

export { test } from "./fixtures.js";
export { expect } from "./matchers.js";
export { PageTools } from "./page-tools.js";
