import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { connect, eventually, site } from "./support.mjs";

async function open(t) {
  const place = await site(t, { fullBrowser: true });
  const agent = await connect(place, { flags: ["--allow-scripts", "--files-dir", place.home] });
  await agent.ok("chrome_new_page", { url: `${place.origin}/widgets.html` });
  const value = async (code, more) =>
    JSON.parse(/```json\n(.*)\n```/.exec(await agent.ok("chrome_evaluate_script", { function: code, ...more }))[1]);
  return { place, agent, value };
}

test("the mouse, the keyboard and files reach the page", async (t) => {
  const { place, agent } = await open(t);
  const says = (text) => agent.ok("chrome_wait_for", { text: [text], timeout: 10_000 });
  const on = async (tool, name, more) => agent.ok(`chrome_${tool}`, { uid: await agent.uid(name), pageId: 1, ...more });
  await on("hover", "Press");
  assert.match(
    await on("click", "Press", { dblClick: true, includeSnapshot: true }),
    /hover; click true 1; click true 2;/,
  );
  const fields = { Size: "Large", Gift: "true", Day: "2027-01-08", Name: "Zoë" };
  const elements = [];
  for (const [name, value] of Object.entries(fields)) elements.push({ uid: await agent.uid(name), value });
  await agent.ok("chrome_fill_form", { elements });
  await agent.ok("chrome_type_text", { text: "é", submitKey: "Enter" });
  await agent.ok("chrome_press_key", { key: "Backspace" });
  await on("fill", "Name", { value: "" });
  await says("size l; gift true; day 2027-01-08; name Zoë; name Zoëé; enter; name Zoë; name ;");

  writeFileSync(join(place.home, "note.txt"), "leaves");
  await on("upload_file", "Attach", { filePaths: ["note.txt"] });
  await says("file leaves");
  await agent.ok("chrome_drag", { from_uid: await agent.uid("Cup"), to_uid: await agent.uid("Tray") });
  await says("drop cup");
  assert.match(await on("click", "Ask"), /Sure\?/);
  await agent.ok("chrome_handle_dialog", { action: "accept" });
  await says("confirm true");
  await on("click", "Framed");
  await says("framed;");

  await agent.fails("chrome_click", { uid: await agent.uid("Under") }, /covered by <div id="veil">/);
  await agent.fails("chrome_fill", { uid: await agent.uid("Size"), value: "Huge" }, /Small, Large/);
  await agent.fails("chrome_upload_file", { uid: await agent.uid("Attach"), filePaths: ["../note.txt"] }, /outside/);
  await agent.fails("chrome_click", { uid: "9_999" }, /snapshot/);
  await agent.fails("chrome_click", {}, /\/uid: is required/);
});

test("tabs open, close and navigate, and the selected one's tools are listed", async (t) => {
  const { place, agent, value } = await open(t);
  await agent.ok("chrome_click", { uid: await agent.uid("Elsewhere") });
  await eventually("the popup is listed", async () => /2: \S+late.html/.test(await agent.ok("chrome_list_pages")));
  await agent.ok("chrome_select_page", { pageId: 2, bringToFront: true });
  await eventually("its tools are listed", async () =>
    (await agent.names()).some((name) => name.startsWith("webmcp_tool_")),
  );
  assert.match(await agent.ok("chrome_close_page", { pageId: 2 }), /1: \S+widgets.html \[selected\]/);
  assert.ok(!(await agent.names()).some((name) => name.startsWith("webmcp_tool_")));
  await agent.fails("chrome_close_page", { pageId: 1 }, /last page/);

  await agent.ok("chrome_navigate_page", {
    url: `${place.origin}/thanks.html`,
    initScript: "localStorage.early = 'yes'",
  });
  assert.match(await agent.ok("chrome_navigate_page", { type: "back" }), /widgets.html/);
  assert.match(await agent.ok("chrome_navigate_page", { type: "forward" }), /thanks.html/);
  await agent.fails("chrome_navigate_page", { type: "forward" }, /no page to go forward/);
  await agent.ok("chrome_new_page", { url: `${place.origin}/thanks.html`, isolatedContext: "guest", background: true });
  assert.deepEqual(
    [await value("() => localStorage.early"), await value("() => localStorage.early", { pageId: 3 })],
    ["yes", null],
  );
  await value("() => addEventListener('beforeunload', (event) => event.preventDefault())");
  await agent.fails("chrome_navigate_page", { type: "reload", handleBeforeUnload: "dismiss" }, /unsaved/);
});

test("the page can be inspected and made to pretend", async (t) => {
  const { place, agent, value } = await open(t);
  const [, msgid] = /msgid=(\d+) \[warn\] Careful {cups: 2}/.exec(
    await agent.ok("chrome_list_console_messages", { types: ["warn"] }),
  );
  assert.match(await agent.ok("chrome_get_console_message", { msgid: Number(msgid) }), /at \S+widgets.html:\d+/);
  const [, reqid] = /reqid=(\d+) POST \S+orders \[200\]/.exec(
    await agent.ok("chrome_list_network_requests", { resourceTypes: ["fetch"] }),
  );
  assert.match(
    await agent.ok("chrome_get_network_request", { reqid: Number(reqid) }),
    /authorization: \[hidden\][^]*two cups[^]*order 7/i,
  );

  assert.equal(await value("(button) => button.textContent", { args: [await agent.uid("Framed")] }), "Framed");
  assert.equal(await value("prompt()", { format: "script", dialogAction: "Ada" }), "Ada");
  await agent.fails("chrome_evaluate_script", { function: "() => { throw new Error('boom') }" }, /boom/);

  await agent.ok("chrome_resize_page", { width: 500, height: 400 });
  const size = async (input) => {
    const png = Buffer.from((await agent.call("chrome_take_screenshot", input)).content[1].data, "base64");
    return [png.readUInt32BE(16), png.readUInt32BE(20)];
  };
  assert.deepEqual(await size({}), [500, 400]);
  assert.ok((await size({ fullPage: true }))[1] > 800 && (await size({ uid: await agent.uid("Press") }))[0] < 100);
  await agent.ok("chrome_take_screenshot", { format: "jpeg", filePath: "shots/a.jpg" });
  assert.ok(existsSync(join(place.home, "shots/a.jpg")));

  await agent.ok("chrome_emulate", {
    colorScheme: "dark",
    userAgent: "Kettle",
    geolocation: "48.5,2.5",
    viewport: "300x600x2",
    cpuThrottlingRate: 1,
  });
  await agent.ok("chrome_emulate", { prefersReducedMotion: "reduce", networkConditions: "Offline" });
  const pretence = `async () => [matchMedia("(prefers-color-scheme: dark) and (prefers-reduced-motion)").matches, navigator.userAgent, devicePixelRatio,
    navigator.onLine, (await new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(resolve, reject))).coords.latitude]`;
  assert.deepEqual(await value(pretence), [true, "Kettle", 2, false, 48.5]);
  await agent.fails("chrome_emulate", { viewport: "wide" }, /390x844/);
});
