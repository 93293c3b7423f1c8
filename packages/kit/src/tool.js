/**
 * What `document.modelContext.registerTool` takes.
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} [title]
 * @property {string} description
 * @property {object} [inputSchema]
 * @property {object} [outputSchema]
 * @property {Record<string, any>} [annotations]
 * @property {(input: any, options?: any) => unknown} execute
 */

const MEMBERS = /** @type {const} */ (["name", "title", "description", "inputSchema", "outputSchema", "annotations"]);

/**
 * A copy of `tool` with another `execute`. Members that a class gives it are kept too.
 * @template {Tool} T
 * @template {Tool["execute"]} E
 * @param {T} tool
 * @param {E} execute
 * @returns {Omit<T, "execute"> & { execute: E }}
 */
export function withExecute(tool, execute) {
  if (typeof tool?.execute !== "function") throw new TypeError("A tool needs an execute function.");
  const members = MEMBERS.filter((name) => tool[name] !== undefined).map((name) => [name, tool[name]]);
  return { ...tool, ...Object.fromEntries(members), execute };
}
