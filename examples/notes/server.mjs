// The app of docs/tutorial.md: notes behind a sign-in. `node server.mjs` serves it on port 3000, or on PORT.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";

const PASSWORDS = new Map([
  ["ada", "analytical-engine"],
  ["bob", "difference-engine"],
]);
const FILES = new Map([
  ["/", "index.html"],
  ["/login", "login.html"],
  ["/app.js", "app.js"],
  ["/tools.js", "tools.js"],
  ["/style.css", "style.css"],
]);
const TYPES = new Map([
  ["html", "text/html; charset=utf-8"],
  ["js", "text/javascript"],
  ["css", "text/css"],
]);

/** The user of each session. @type {Map<string, string>} */
const sessions = new Map();
/** @type {{ id: string, owner: string, text: string }[]} */
let notes = [];

/**
 * @param {string} route
 * @param {string} user
 * @param {any} body
 * @returns {[number, unknown]}
 */
function answer(route, user, body) {
  if (route === "GET /api/notes") return [200, { user, notes: notes.filter(({ owner }) => owner === user) }];
  if (route === "POST /api/notes") {
    const note = { id: randomUUID(), owner: user, text: body.text };
    notes.push(note);
    return [201, { note }];
  }
  if (route !== "POST /api/reset") return [404, { error: "There is no such route." }];
  notes = [];
  return [200, {}];
}

const server = createServer(async (request, response) => {
  const { pathname } = new URL(request.url ?? "/", "http://notes");
  const route = `${request.method} ${pathname}`;
  const user = sessions.get(/sid=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1] ?? "");
  const body = await readText(request);
  const redirect = (/** @type {string} */ location) => response.writeHead(303, { location }).end();

  if (route === "POST /login") {
    const form = new URLSearchParams(body);
    const [name, session] = [form.get("user") ?? "", randomUUID()];
    if (PASSWORDS.get(name) !== form.get("password")) return redirect("/login#wrong");
    sessions.set(session, name);
    response.setHeader("set-cookie", `sid=${session}; HttpOnly; SameSite=Lax`);
    return redirect("/");
  }
  if (pathname === "/" && !user) return redirect("/login");
  const file = FILES.get(pathname);
  if (file) {
    response.setHeader("content-type", TYPES.get(file.split(".")[1]) ?? "");
    return response.end(readFileSync(new URL(`public/${file}`, import.meta.url)));
  }
  const [status, data] = user ? answer(route, user, JSON.parse(body || "{}")) : [401, { error: "Sign in first." }];
  return response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(data));
});

server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`http://localhost:${port}`);
});
