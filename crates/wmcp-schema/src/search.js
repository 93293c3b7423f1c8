// Runs in the engine of `search.rs`.

/**
 * @param {string} source
 * @param {string} flags
 * @param {string} text
 */
function search(source, flags, text) {
  // A search starts everywhere by itself. With `.*` in front, it would read the rest of the line from each place.
  return compile(flags.includes("y") ? source : source.replace(/^\.\*\??/, ""), flags).test(text);
}

/**
 * With the `u` flag wherever the pattern allows it, so that an emoji is one character.
 * @param {string} source
 * @param {string} flags
 */
function compile(source, flags) {
  try {
    return new RegExp(source, `${flags}u`);
  } catch {
    return new RegExp(source, flags);
  }
}
