import { readFileSync } from "node:fs";

import { expect, test } from "wmcp-kit/playwright";

const secrets = JSON.parse(process.env.SECRETS!);

test.use({
  extraHTTPHeaders: { "X-Api-Key": secrets.key },
  httpCredentials: { username: "ada", password: secrets.password },
});

test.beforeEach(async ({ context, page, baseURL }) => {
  await context.addCookies([{ name: "sid", value: secrets.cookie, url: baseURL, httpOnly: true }]);
  await page.goto("/garden.html");
  await page.evaluate(async (token) => {
    localStorage.token = sessionStorage.token = token;
    await Reflect.get(window, "saveKey")(token);
  }, secrets.token);
});

function failureOf(assertion: () => void) {
  try {
    assertion();
  } catch (error) {
    return (error as Error).message;
  }
  throw new Error("The assertion passed.");
}

test("a check starts from the test's login and storage, and leaves its page alone", async ({ page, webmcp }) => {
  const proof = await webmcp.check("set_minutes", { minutes: 20 }, { mode: "once", setup: [{ tool: "unlock" }] });
  expect(proof).toHaveVerdict("EFFECT_CONFIRMED");
  expect(proof).toPassCheck();
  expect(proof).not.toHaveVerdict("FALSE_SUCCESS");
  expect(failureOf(() => expect(proof).not.toPassCheck())).toMatch(/Received: EFFECT_CONFIRMED[^]*minutes.*20/);
  expect(await page.evaluate(() => localStorage.minutes)).toBeUndefined();
  expect(test.info().attachments.map(({ name }) => name)).toEqual(["wmcp-check-1.json", "wmcp-check-1.html"]);
});

test("a failing check says what happened, in inert text", async ({ webmcp }) => {
  const keepState = "kept/state.json";
  const proof = await webmcp.check("pretend", { text: "hi" }, { mode: "once", keepState });
  expect(proof).not.toPassCheck();
  const message = failureOf(() => expect(proof).toHaveVerdict("EFFECT_CONFIRMED"));
  expect(message).toMatch(/check of pretend[^]*Expected: EFFECT_CONFIRMED\nReceived: FALSE_SUCCESS/);
  expect(message).toContain(proof.verdict.reason);
  expect(message).toContain("Saved\\u001b[2J");
  expect(message).not.toContain("\u001b");
  expect(message).toMatch(/replay +wmcp check .*--storage-state kept.state.json/);
  expect(readFileSync(keepState, "utf8")).toContain(secrets.cookie);
});

test("an audit's failure lists its findings with their replay", async ({ webmcp }) => {
  const report = await webmcp.audit({ tools: ["pretend"], only: ["probes"] });
  expect(report).not.toPassAudit();
  const message = failureOf(() => expect(report).toPassAudit());
  expect(message).toMatch(/schema-violation[^]*replay +wmcp call [^]*keepState/);
  expect(await webmcp.audit({ only: ["lint"] })).toPassAudit();
});

test("what was not measured passes neither way", async ({ webmcp }) => {
  const proof = await webmcp.check("stall", {}, { mode: "once", args: ["--timeout=2000"] });
  expect(proof.verdict.code).toBe("INCONCLUSIVE");
  const report = await webmcp.audit({ tools: ["set_minutes"], only: ["probes"] });
  for (const assertion of [
    () => expect(proof).toPassCheck(),
    () => expect(proof).not.toPassCheck(),
    () => expect(proof).not.toHaveVerdict("FALSE_SUCCESS"),
    () => expect(report).toPassAudit(),
    () => expect(report).not.toPassAudit(),
  ]) {
    expect(failureOf(assertion)).toContain("passes neither");
  }
});

test("bad input is an error that names the cause", async ({ webmcp }) => {
  await expect(webmcp.audit({ budget: 0 })).rejects.toThrow(/no result \(exit code 2\)[^]*--budget/);
  await expect(webmcp.audit({ binary: "no-such-wmcp" })).rejects.toThrow(/Cannot start no-such-wmcp/);
  // @ts-expect-error The option is `tools`.
  await expect(webmcp.audit({ tool: "pretend" })).rejects.toThrow(/no option tool\. It has tools/);
  // @ts-expect-error It lacks an await.
  expect(failureOf(() => expect(Promise.resolve()).not.toPassAudit())).toContain("await webmcp.audit()");
});
