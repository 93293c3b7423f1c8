// The inspector's server.

export const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
async function send(path, options) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("wmcp ui is not running any more.");
  });
  if (response.ok) return response.json();
  throw new Error(response.status === 400 ? (await response.json()).error : await response.text());
}

/**
 * @param {string} action
 * @param {Record<string, any>} [query]
 */
export const read = (action, query = {}) => send(`${action}?${new URLSearchParams(query)}`);

/** Ends once every gesture so far has reached the page. @type {Promise<unknown>} */
let gestures = Promise.resolve();

/**
 * Gestures arrive in order, and no call or test overtakes one.
 * @param {string} action
 * @param {object} fields
 */
export function post(action, fields) {
  const turn = action === "open" || action === "cancel" ? Promise.resolve() : gestures;
  const answer = turn.then(() => send(action, { method: "POST", body: JSON.stringify(fields) }));
  if (action === "act") gestures = answer.catch(() => {});
  return answer;
}
