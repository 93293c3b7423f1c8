// An app with a login, many routes and much state in memory, for the fault and soak suites.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { folder, listen } from "./support.mjs";

/**
 * Also writes the settings that sign in to it.
 * @param {{routes: number, records: number}} size How many links each page has, and how many records in memory.
 */
export async function members(size) {
  const page = readFileSync(new URL("members.html", import.meta.url));
  const sessions = new Set();
  let [signIns, seats] = [0, "1"];
  const origin = await listen(async (request, response) => {
    const body = await text(request).catch(() => "");
    if (request.url === "/api/login") {
      sessions.add(`sid=session-${++signIns}`);
      response.writeHead(200, { "set-cookie": `sid=session-${signIns}; Path=/; HttpOnly` }).end();
    } else if (!request.url?.startsWith("/api/")) {
      response.writeHead(200, { "content-type": "text/html" }).end(page);
    } else if (sessions.has(request.headers.cookie)) {
      if (request.url === "/api/seats") seats = body;
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ ...size, seats }));
    } else {
      response.writeHead(401).end();
    }
  });
  const config = join(folder, "members.toml");
  const steps = '[{ goto = "/" }, { fill = "input", value = "horse" }, { click = "button" }]';
  writeFileSync(config, `targets = ["${origin}"]\n[login]\nsteps = ${steps}\n`);
  return { origin, config, endSessions: () => sessions.clear(), signIns: () => signIns };
}
