// The page's tools. One fault is planted: add_note does not keep to its maxLength.

/**
 * @param {(path: string, body?: unknown) => Promise<any>} api
 * @param {() => Promise<void>} show
 */
export const toolsOf = (api, show) => [
  {
    name: "list_notes",
    description: "Lists the notes of the person who is signed in.",
    annotations: { readOnlyHint: true, untrustedContentHint: true },
    execute: () => api("/api/notes"),
  },
  {
    name: "add_note",
    description: "Adds a note, and returns it with its new id.",
    annotations: { readOnlyHint: false, untrustedContentHint: true },
    inputSchema: {
      type: "object",
      required: ["text"],
      properties: { text: { type: "string", minLength: 1, maxLength: 80, description: "What the note says" } },
    },
    async execute(/** @type {{ text?: unknown }} */ { text }) {
      if (typeof text !== "string") return { ok: false, error: "text must be a string" };
      if (text === "") return { ok: false, error: "text must not be empty" };
      const reply = await api("/api/notes", { text });
      await show();
      return reply;
    },
  },
];
