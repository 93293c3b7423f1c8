import { expect, test } from "wmcp-kit/playwright";

test("tools of all frames are listed, late ones included", async ({ page, webmcp }) => {
  await expect(expect(page).not.toHaveTool("echo", { timeout: 100 })).rejects.toThrow(/not a secure context/);
  await page.goto("/index.html");
  const tools = await webmcp.tools({ timeout: 30_000 });
  expect(tools.map(({ name }) => name).join(" ")).toBe("echo fail hang late leave ping search sign_up side side");
  expect(tools[0]).toMatchObject({ outputSchema: { type: "string" }, annotations: { readOnlyHint: true } });
  expect(tools[7]).toMatchObject({ kind: "declarative", inputSchema: { required: ["email"] } });

  await expect(page).toHaveTool("side", { frame: "?right" });
  await expect(page).not.toHaveTool("echo", { frame: "?right" });
  await expect(expect(page).toHaveTool("ecko", { timeout: 100 })).rejects.toThrow(/tool ecko\nReceived: .* echo, fail/);
  await expect(expect(page).not.toHaveTool("echo", { timeout: 100 })).rejects.toThrow(/Expected: not the tool echo/);

  expect(await webmcp.call("side", {}, { frame: "?right" })).toBe("?right");
  expect(await webmcp.call("side", {}, { frame: page.frames()[1] })).toBe("?left");
  await expect(webmcp.call("side")).rejects.toThrow(/Several frames have side/);
  await expect(webmcp.call("ecko", {}, { timeout: 100 })).rejects.toThrow(/No tool ecko appeared.* has echo, fail/);
});

test("a call gives the output, or throws what the tool threw", async ({ page, webmcp }) => {
  await page.goto("/index.html", { waitUntil: "commit" });
  expect(await webmcp.call("late")).toBe("here");
  for (const value of ["text", "1.10", 7, null, { é: ["ü"] }]) {
    expect(await webmcp.call("echo", { value })).toEqual(value);
  }
  await Promise.all([
    expect(webmcp.call("fail", { message: "slow", ms: 100 })).rejects.toThrow("fail failed: RangeError: slow"),
    expect(webmcp.call("fail", { message: "\u001b[2J\u202e" })).rejects.toThrow("RangeError: \\u001b[2J\\u202e"),
  ]);
  await expect(webmcp.call("hang", {}, { timeout: 500 })).rejects.toThrow(/no reply within 500 ms/);
  await expect(page).toHaveTitle("Cancelled");
  await expect(webmcp.call("echo", [])).rejects.toThrow(/input is an object/);
});

test("forms are filled and submitted, and a call can navigate", async ({ page, webmcp }) => {
  await page.goto("/index.html");
  const email = "ada@example.test";
  expect(await webmcp.call("sign_up", { email }, { submit: true })).toEqual({ signedUp: email });
  const reply = webmcp.call("sign_up", { email: "bob@example.test" });
  await expect(page.getByLabel("Email")).toHaveValue("bob@example.test");
  await page.getByRole("button").click();
  expect(await reply).toEqual({ signedUp: "bob@example.test" });
  await expect(webmcp.call("sign_up", { email }, { timeout: 1000 })).rejects.toThrow(/waits for a person/);
  await expect(webmcp.call("sign_up", { emial: email }, { submit: true })).rejects.toThrow(/sign_up failed.*emial/);
  await expect(webmcp.call("search")).rejects.toThrow(/search failed/);
  expect(await webmcp.call("ping")).toBeNull();

  expect(await webmcp.call("search", { q: "tea" })).toEqual([{ "@type": "ItemList" }]);
  expect(page.url()).toContain("/results.html?q=tea");
  await page.goto("/index.html");
  await expect(webmcp.call("leave", { to: "/gone.html" })).rejects.toThrow(/gone.html, which answered with HTTP 404/);
});
