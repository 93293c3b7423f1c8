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

/**
 * @param {string} action
 * @param {object} fields
 */
export const post = (action, fields) => send(action, { method: "POST", body: JSON.stringify(fields) });
