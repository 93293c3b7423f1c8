export const EXPIRED = Symbol("expired");

/**
 * What `work` gives, or `EXPIRED`. Playwright's `evaluate` has no timeout of its own.
 * @template T
 * @param {number} milliseconds
 * @param {Promise<T>} work
 * @returns {Promise<T | typeof EXPIRED>}
 */
export async function within(milliseconds, work) {
  let timer;
  /** @type {Promise<typeof EXPIRED>} */
  const expiry = new Promise((resolve) => (timer = setTimeout(resolve, milliseconds, EXPIRED)));
  try {
    return await Promise.race([work, expiry]);
  } finally {
    clearTimeout(timer);
  }
}

/**
 * As in Playwright, a timeout of 0 is none.
 * @param {number} timeout
 */
export function checkedTimeout(timeout) {
  if (!(Number.isFinite(timeout) && timeout >= 0)) throw new TypeError(`A timeout is milliseconds, not ${timeout}.`);
  const longestTimer = 2 ** 31 - 1;
  return Math.min(timeout || longestTimer, longestTimer);
}
