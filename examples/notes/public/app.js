import { toolsOf } from "./tools.js";

/**
 * @param {string} path
 * @param {unknown} [body] With one, the request is a POST.
 */
async function api(path, body) {
  const response = await fetch(path, body ? { method: "POST", body: JSON.stringify(body) } : {});
  return { ok: response.ok, ...(await response.json()) };
}

async function show() {
  const { user, notes = [] } = await api("/api/notes");
  const item = (/** @type {{ text: string }} */ { text }) =>
    Object.assign(document.createElement("li"), { textContent: text });
  document.getElementById("user")?.replaceChildren(user);
  document.getElementById("notes")?.replaceChildren(...notes.map(item));
}

await show();
for (const tool of toolsOf(api, show)) void document.modelContext?.registerTool(tool);
