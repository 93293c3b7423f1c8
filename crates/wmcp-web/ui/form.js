// A form made from a tool's schema. It never refuses a value, since sending a wrong one is part of the job.

import { element, visible } from "./dom.js";

/** @typedef {{ label: HTMLElement, control: HTMLElement, read(): unknown, write(value: unknown): void }} Field */

const LIMITS = ["format", "minimum", "maximum", "minLength", "maxLength", "pattern", "default"];

/**
 * @param {any} schema
 * @returns {{ value: unknown, title?: string }[] | undefined}
 */
function choicesOf(schema) {
  const branches = schema.oneOf ?? schema.anyOf;
  if (Array.isArray(schema.enum)) return schema.enum.map((/** @type {unknown} */ value) => ({ value }));
  if (Array.isArray(branches) && branches.every((branch) => branch?.const !== undefined)) {
    return branches.map((branch) => ({ value: branch.const, title: branch.title }));
  }
  return schema.type === "boolean" ? [{ value: true }, { value: false }] : undefined;
}

/**
 * A number that JavaScript would round or write another way stays as it was written.
 * @param {string} text
 */
export function parseExactly(text) {
  const { rawJSON } = /** @type {any} */ (JSON);
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const keep = (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source ? rawJSON(context.source) : value;
  return JSON.parse(text, keep);
}

/** @param {string} text */
function parsedOrPlain(text) {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}

/**
 * @param {string} name
 * @param {any} schema
 * @param {boolean} isRequired
 * @returns {Field}
 */
function field(name, schema, isRequired) {
  const choices = choicesOf(schema);
  const isText = !choices && [schema.type].flat().includes("string");
  const options = choices?.map(({ value, title }) =>
    element("option", { value: JSON.stringify(value) }, visible(title ?? value)),
  );
  const limits = LIMITS.filter((limit) => limit in schema).map((limit) => `${limit} ${visible(schema[limit])}`);
  const placeholder = [visible(schema.type ?? "JSON"), ...limits].join(", ");
  const control = options
    ? element("select", { name }, element("option", {}), ...options)
    : element("input", { name, autocomplete: "off", placeholder });
  const about = element("span", { className: "soft" }, ` ${visible(schema.description ?? "")}`);
  return {
    label: element("label", {}, element("b", {}, name + (isRequired ? " *" : "")), about, control),
    control,
    read: () => (control.value === "" ? undefined : isText ? control.value : parsedOrPlain(control.value)),
    write(value) {
      control.value = value === undefined ? "" : isText && typeof value === "string" ? value : JSON.stringify(value);
    },
  };
}

/**
 * @param {any} schema
 * @returns {Map<string, Field>}
 */
export function fieldsOf(schema) {
  const required = Array.isArray(schema?.required) ? schema.required : [];
  const entries = Object.entries(Object(schema?.properties));
  return new Map(entries.map(([name, inner]) => [name, field(name, Object(inner), required.includes(name))]));
}
