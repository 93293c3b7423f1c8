import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { connect, descendants, eventually, site } from "./support.mjs";

async function open(t, flags = [], page = "relay.html", options = {}) {
  const place = await site(t, options);
  const agent = await connect(place, { flags: ["--url", `${place.origin}/${page}`, ...flags] });
  return { place, agent };
}

test("definitions suit every client", async (t) => {
  const { place, agent } = await open(t);
  const { tools } = await agent.client.listTools();
  assert.ok(tools.every(({ name, inputSchema }) => /^[\w-]{1,64}$/.test(name) && !inputSchema.anyOf));
  const own = (name) => tools.find((tool) => tool._meta?.["webmcp/originalToolName"] === name);
  assert.deepEqual(
    [own("add_tea").title, own("get_state").annotations.readOnlyHint, own("pay").annotations.destructiveHint],
    ["Add tea", true, true],
  );
  assert.ok(own("pay").description.includes(place.origin));
  assert.equal((await agent.ok(own("x".repeat(128)).name)).output, "long");
  assert.equal((await agent.ok("webmcp_tool_odd_schema")).output, "odd");
  await assert.rejects(agent.call("no_such_tool"), { code: -32602 });
  await agent.fails("webmcp_tool_gone", {}, /It has: .*add_tea/);
});

test("results are faithful", async (t) => {
  const { place, agent } = await open(t, ["--max-output", "500"]);
  await agent.fails("webmcp_tool_throw", {}, /TypeError/);
  await agent.fails(
    "webmcp_tool_give",
    { value: { isError: true, content: [{ type: "text", text: "Sold out" }] } },
    /^Sold out$/,
  );
  await agent.fails("webmcp_tool_give", { value: { ok: false, error: { message: "Closed" } } }, /^Closed$/);
  await agent.ok("webmcp_tool_give", { value: "Error handling, a book that cannot fail" });
  const long = await agent.ok("webmcp_tool_give", { value: "é".repeat(900) });
  assert.deepEqual([long.output.length, /500 of 900/.test(long.truncated)], [500, true]);
  assert.deepEqual(
    (await agent.call("webmcp_tool_picture")).content.map(({ type }) => type),
    ["text", "image"],
  );
  assert.deepEqual((await agent.ok("webmcp_tool_leave", { to: "late.html" })).navigation, {
    url: `${place.origin}/late.html`,
    httpStatus: 200,
  });
  await agent.fails("open_page", { url: `${place.origin}/missing` }, /HTTP 404/);
  await agent.fails(
    "open_page",
    { url: `${place.origin}/relay.html`, waitForText: "Never", timeout: 3000 },
    /did not (show|load)/,
  );
  await agent.fails("webmcp_tool_leave", { to: "missing" }, /HTTP 404/);
});

test("input is checked by field, and a pattern only warns", async (t) => {
  const { agent } = await open(t);
  const { problems } = await agent.fails(
    "webmcp_tool_add_tea",
    { tea: "blue", code: 7 },
    /must be one of \["green","black"\]/,
  );
  assert.deepEqual(problems.map(({ path }) => path).sort(), ["/code", "/qty", "/tea"]);
  const sent = await agent.ok("webmcp_tool_add_tea", { tea: "green", qty: 1, code: "x" });
  assert.deepEqual([sent.output.rows, /pattern.*\/code/.test(sent.warnings[0])], [1, true]);
  await (
    await open(t, ["--validate", "strict"])
  ).agent.fails("webmcp_tool_add_tea", { tea: "green", qty: 1, code: "x" }, /\/code/);
  await (await open(t, ["--validate", "off"])).agent.ok("webmcp_tool_add_tea", { qty: 99 });
});

test("--effects gives the record that changed", async (t) => {
  const { agent } = await open(t, ["--effects"], "state.html");
  const { state } = await agent.ok("webmcp_tool_book_visit", { name: "Sato" });
  assert.deepEqual(state, [
    { source: "storage", where: "localStorage:visits /0", before: null, after: { name: "Sato" } },
  ]);
});

test("--effects says what changed", async (t) => {
  const { agent } = await open(t, ["--effects"]);
  assert.deepEqual(
    (await agent.ok("webmcp_tool_add_tea", { tea: "green", qty: 2 })).effects.map(({ after }) => after),
    ["2 green"],
  );
  assert.deepEqual((await agent.ok("webmcp_tool_give", { value: "Done" })).effects, []);
  assert.equal((await agent.ok("webmcp_tool_ask")).status, "AwaitingUser");
});

test("a form, a modal and a dialog answer at once, and their results follow", async (t) => {
  const { agent } = await open(t, [], "relay.html", { fullBrowser: true });
  const finished = async (reply) =>
    reply.includes("finishedCalls") ? reply : JSON.stringify(await agent.ok("webmcp_list_tools"));
  const form = await agent.ok("webmcp_tool_subscribe", { email: "ada@example.com" });
  assert.deepEqual(
    [form.status, /submit/.test(form.waiting), /chrome_click/.test(form.next)],
    ["AwaitingUser", true, true],
  );
  assert.match(
    await finished(await agent.ok("chrome_click", { uid: await agent.uid("Join") })),
    /"joined": ?"ada@example.com"/,
  );

  assert.match((await agent.ok("webmcp_tool_book")).waiting, /modal/);
  assert.match(
    await finished(await agent.ok("chrome_click", { uid: await agent.uid("Yes, book") })),
    /"booked": ?true/,
  );
  // The cookie banner is no sign that a slow call waits for anyone.
  assert.equal((await agent.ok("webmcp_tool_wait", { ms: 6000 })).output, 6000);

  assert.deepEqual((await agent.ok("webmcp_tool_ask")).dialog, { type: "prompt", message: "Your name?" });
  await agent.fails("webmcp_tool_get_state", {}, /chrome_handle_dialog/);
  assert.match(
    await finished(await agent.ok("chrome_handle_dialog", { action: "accept", promptText: "Ada" })),
    /"answer": ?"Ada"/,
  );
  await agent.ok("webmcp_tool_ask");
  await agent.ok("chrome_navigate_page", { type: "reload" });
  await agent.ok("webmcp_tool_get_state");
});

test("--stable lists only the fixed tools, and can still answer a dialog", async (t) => {
  const { agent } = await open(t, ["--mode=stable", "--no-registry", "--allow-consequential"]);
  assert.deepEqual(await agent.names(), [
    "open_page",
    "webmcp_open_site",
    "webmcp_refresh_tools",
    "webmcp_list_tools",
    "webmcp_call_tool",
    "webmcp_run_script",
    "webmcp_read_result",
  ]);
  assert.match(
    (await agent.ok("webmcp_call_tool", { name: "ask" })).next,
    /chrome_handle_dialog \(through webmcp_call_tool/,
  );
  await agent.ok("webmcp_call_tool", { name: "chrome_handle_dialog", input: { action: "dismiss" } });
  assert.deepEqual([(await agent.ok("webmcp_call_tool", { name: "pay" })).output, agent.listChanges], [{ paid: 1 }, 0]);
});

test("frames stay apart, the old API works, and no tools get a reason", async (t) => {
  const { place, agent } = await open(t, [], "frames/index.html");
  const { tools } = await agent.ok("webmcp_refresh_tools");
  assert.ok(tools.length > new Set(tools.map(({ name }) => name)).size);
  assert.equal(new Set(tools.map(({ dynamicName }) => dynamicName)).size, tools.length);
  assert.equal(place.cli("registry", "stats").toolCount, tools.length);
  assert.ok((await agent.ok("open_page", { url: `${place.origin}/legacy.html` })).tools.length > 0);
  assert.equal(
    (await agent.ok("webmcp_open_site", { url: `${place.origin}/thanks.html` })).diagnosis[0].code,
    "nothing-registered",
  );
});

test("a tool on a route that the server does not know is reached again", async (t) => {
  const { place, agent } = await open(t);
  await agent.ok("webmcp_tool_enter");
  await agent.ok("webmcp_tool_inner_room");
  const { entry } = place.cli("registry", "search", "inner", "room").matches[0];
  assert.equal(entry.url, `${place.origin}/unknown/route`);
  assert.equal(
    (await (await connect(place)).ok("webmcp_execute_registry_tool", { toolId: entry.id })).output,
    "inside",
  );
});

test("the page and the browser come back after a crash", async (t) => {
  const { agent } = await open(t, [], "relay.html", { fullBrowser: true });
  await agent.fails("webmcp_tool_crash", {}, /crashed/);
  assert.match((await agent.ok("webmcp_tool_get_state")).warnings[0], /loaded again/);
  const [browser] = descendants(agent.pid);
  process.kill(browser, "SIGKILL");
  await eventually("the tools are gone", async () => !(await agent.names()).includes("webmcp_tool_give"));
  assert.match((await agent.ok("webmcp_tool_give", { value: 1 })).warnings[0], /loaded again/);
});

test("the guards hold, and no record has an argument or an output", async (t) => {
  const place = await site(t);
  const log = join(place.home, "relay.log");
  const agent = await connect(place, {
    flags: ["--allow-origin", place.origin, "--log-file", log, "--log-level", "info", "--server-arg=--x"],
  });
  const barred = `http://localhost:${place.port}/thanks.html`;
  await agent.fails("open_page", { url: `file://${log}` }, /--allow-scheme file/);
  await agent.fails("chrome_new_page", { url: barred }, /--allow-origin/);
  await agent.fails("open_page", { url: `${place.origin}/redirect?to=${barred}` }, /--allow-origin/);
  await agent.ok("open_page", { url: `${place.origin}/relay.html` });
  await agent.fails("webmcp_tool_pay", {}, /--allow-consequential/);
  await agent.fails("chrome_evaluate_script", { function: "() => 1" }, /--allow-scripts/);
  await agent.fails("chrome_navigate_page", { type: "reload", initScript: "1" }, /--allow-scripts/);
  await agent.fails("chrome_take_screenshot", { filePath: join(place.home, "a.png") }, /--files-dir/);
  await agent.fails("webmcp_tool_give", { value: { ok: false, error: "PRIVATE" } }, /PRIVATE/);
  await agent.fails("webmcp_tool_leave", { to: barred }, /--allow-origin/);
  assert.ok(!place.requests.some((request) => request.startsWith("localhost")));
  assert.ok(readdirSync(place.home).every((name) => !readFileSync(join(place.home, name)).includes("PRIVATE")));
  assert.equal(JSON.parse(readFileSync(log, "utf8").split("\n")[0]).flag, "--server-arg");
});

test("a waiting call that is left, replaced or closed is not completed", async (t) => {
  const place = await site(t);
  const [agent, url] = [await connect(place), `${place.origin}/leaving.html`];
  const heard = async (name, input) => {
    let said = JSON.stringify(await agent.ok(name, input));
    await eventually("the call has ended", async () =>
      (said += JSON.stringify(await agent.ok("webmcp_list_tools"))).includes("finishedCalls"),
    );
    return said;
  };
  await agent.ok("open_page", { url });
  await agent.ok("webmcp_tool_order", { who: "Al" });
  assert.match(await heard("webmcp_tool_order", { who: "Bo" }), /Canceled.*filled the form again.*"Al"/);
  assert.match(await heard("open_page", { url }), /Canceled.*page was left.*"Bo"/);
  await agent.ok("webmcp_tool_order", { who: "Cy" });
  assert.match(await heard("webmcp_tool_leave"), /Canceled.*not submitted.*"Cy"/);
  await agent.ok("chrome_new_page", { url });
  await agent.ok("webmcp_call_tool", { name: "order", input: { who: "Di" } });
  assert.match(await heard("chrome_close_page", { pageId: 2 }), /Error.*closed.*Di/);
});

test("a form that gets 204 and a bare false are completed", async (t) => {
  const place = await site(t);
  const agent = await connect(place);
  await agent.ok("open_page", { url: `${place.origin}/leaving.html` });
  assert.equal((await agent.ok("webmcp_tool_vote", { who: "Al" })).status, "Completed");
  assert.equal((await agent.ok("webmcp_tool_is_in_stock")).output, false);
});

test("an id goes to the hash route that the search showed", async (t) => {
  const place = await site(t);
  const agent = await connect(place);
  await agent.ok("open_page", { url: `${place.origin}/leaving.html#/1` });
  const [{ id }] = (await agent.ok("webmcp_search_registry", { query: "like" })).matches;
  await agent.ok("open_page", { url: "about:blank" });
  await agent.ok("open_page", { url: `${place.origin}/leaving.html#/3` });
  assert.equal((await agent.ok("webmcp_execute_registry_tool", { id })).output, "liked #/1");
});
