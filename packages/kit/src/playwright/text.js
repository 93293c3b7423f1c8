// A page's words, made safe for a terminal.

/** Controls, and characters that are invisible or change the direction of text. */
const HIDDEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const LONGEST = 2000;

/**
 * One line, with hidden characters as `\u` escapes.
 * @param {string} text
 */
export function inert(text) {
  const escapeUnit = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const clipped = text.length > LONGEST ? `${text.slice(0, LONGEST)}…` : text;
  return clipped.replace(HIDDEN, (hidden) => hidden.split("").map(escapeUnit).join(""));
}

/**
 * For what wmcp printed, whose line breaks are its own.
 * @param {string} text
 */
export function inertLines(text) {
  return text.trimEnd().split(/\r?\n/).map(inert).join("\n");
}
