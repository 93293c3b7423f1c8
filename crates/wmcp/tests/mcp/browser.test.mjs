// Popups, and the browsers that keep a login.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { connect, eventually, site } from "./support.mjs";

/** Signs in through the popup of another site, which then closes itself. */
async function linkAccount(place, agent) {
  const loads = () => place.requests.filter((request) => request === `localhost:${place.port}/popup.html`).length;
  const before = loads();
  const [, popup] = /"popups":\[\{"pageId":(\d+)/.exec(
    await agent.ok("chrome_click", { uid: await agent.uid("Link") }),
  );
  await agent.ok("chrome_select_page", { pageId: Number(popup) });
  await agent.ok("chrome_wait_for", { text: "Allow" });
  await agent.ok("chrome_fill", { uid: await agent.uid("Account"), value: "Ada" });
  assert.equal((await agent.ok("webmcp_call_tool", { name: "get_code" })).output, "1.10");
  assert.match(await agent.ok("chrome_click", { uid: await agent.uid("Allow") }), /1: \S+ \[selected\][^]*has closed/);
  assert.equal((await agent.ok("webmcp_tool_get_state")).output, "Linked Ada");
  await agent.fails("chrome_take_snapshot", { pageId: Number(popup) }, /opener, page 1/);
  assert.equal(loads(), before + 1);
}

test("a popup can be used, hands back to its opener, and is named if it is blocked", async (t) => {
  const place = await site(t, { fullBrowser: true });
  const flags = ["--url", `${place.origin}/popup.html`];
  const agent = await connect(place, { flags });
  assert.match(
    (await agent.ok("webmcp_tool_link")).warnings[0],
    /popup to http:\/\/localhost.*blocked.*--user-gesture/,
  );
  await linkAccount(place, agent);

  const allowed = await connect(place, { flags: [...flags, "--user-gesture"] });
  const { status, popups } = await allowed.ok("webmcp_tool_link");
  assert.equal(status, "AwaitingUser");
  await allowed.ok("chrome_select_page", { pageId: popups[0].pageId });
  await allowed.ok("chrome_wait_for", { text: "Allow" });
  assert.match(await allowed.ok("chrome_click", { uid: await allowed.uid("Allow") }), /finishedCalls.*Completed/);
});

test("--no-isolated keeps a session cookie for the next run", async (t) => {
  const place = await site(t);
  const first = await connect(place, { flags: ["--no-isolated"] });
  await first.ok("open_page", { url: `${place.origin}/session?id=ada` });
  await first.client.close();
  await (await connect(place, { flags: ["--no-isolated"] })).ok("open_page", { url: `${place.origin}/api/me` });
});

test("--auto-connect uses the running browser with its login, and leaves it running", async (t) => {
  const place = await site(t, { fullBrowser: true });
  const profile = join(place.home, "chromium");
  place.env.XDG_CONFIG_HOME = place.home;
  delete place.env.CHROME_CONFIG_HOME;
  const agent = await connect(place, { flags: ["--auto-connect"] });
  await agent.fails("open_page", { url: place.origin }, /chrome:\/\/inspect/);

  const switches = [
    "--headless",
    "--remote-debugging-port=0",
    "--enable-features=WebMCP",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1,EXCLUDE localhost",
    `--user-data-dir=${profile}`,
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  ];
  const program = /\((.*)\)/.exec(place.cli("doctor").checks.find(({ name }) => name === "browser").detail)[1];
  const browser = spawn(program, [...switches, `${place.origin}/session?id=ada`]);
  browser.stdout.resume();
  browser.stderr.resume();
  // Its helper processes write to the profile after it exits. They share its output, which closes with the last.
  const exited = once(browser, "close");
  place.endings.unshift(() => (browser.kill(), exited));
  await eventually(
    "the person has signed in",
    () => place.requests.length > 0 && existsSync(join(profile, "DevToolsActivePort")),
  );

  await agent.ok("open_page", { url: `${place.origin}/api/me` });
  await agent.ok("open_page", { url: `${place.origin}/popup.html` });
  await linkAccount(place, agent);
  assert.doesNotMatch(await agent.ok("chrome_list_pages"), /session/);
  await agent.client.close();
  assert.equal(browser.exitCode, null);
});
