// Runs in the engine of `search.rs`.

/**
 * An emoji is one character wherever the pattern can be read with the `u` flag.
 * @param {string} source
 * @param {string} flags
 * @param {string} text
 */
function search(source, flags, text) {
  let expression = new RegExp(source, flags);
  if (/[\ud800-\udbff]/.test(text)) {
    try {
      expression = new RegExp(source, `${flags}u`);
    } catch {
      // It has that flag or `v` already, or an escape that they forbid.
    }
  }
  return expression.test(text);
}
