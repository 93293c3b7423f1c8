// A relay in a project that has a [login].

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { connect, site } from "./support.mjs";

const SERVER = fileURLToPath(new URL("../../../../examples/notes/server.mjs", import.meta.url));

async function serve({ endings }, port) {
  const server = spawn(process.execPath, [SERVER], { env: { PORT: port } });
  const exited = once(server, "exit");
  const stop = () => (server.kill(), exited);
  endings.push(stop);
  const [url] = await once(createInterface(server.stdout), "line");
  return { url, stop };
}

test("the relay signs in at a target of the project, and again after a restart", async (t) => {
  const place = await site(t);
  const { url, stop } = await serve(place, 0);
  const config = join(place.home, "wmcp.toml");
  const steps = `{ fill = "[name=user]", value = "ada" }, { fill = "[name=password]", value = "{{env.PASSWORD}}" }`;
  writeFileSync(config, `targets = ["${url}"]\n[login]\nsteps = [${steps}, { click = "button" }]`);
  place.env.PASSWORD = "analytical-engine";
  const agent = await connect(place, { flags: ["--config", config] });
  const add = (text) => agent.call("webmcp_call_tool", { name: "add_note", input: { text } });

  await agent.ok("open_page", { url });
  assert.equal((await add("analytical-engine")).structuredContent.output.note.text, "$PASSWORD");

  await stop();
  await serve(place, new URL(url).port);
  assert.match((await add("Tea")).content[0].text, /make the call again/);
  assert.equal((await add("Tea")).structuredContent.output.note.owner, "ada");
});
