import { expect as baseExpect, mergeExpects, mergeTests, test as base } from "@playwright/test";
import { expect as wmcpExpect, test as wmcpTest } from "wmcp-kit/playwright";

/** Gives an older Chromium the draft's `source` and `waitForToolsUntil`. */
function followDraft() {
  const prototype = Reflect.get(window, "ModelContext")?.prototype ?? {};
  const { getTools, executeTool } = prototype;
  prototype.waitForToolsUntil ??= () => {};
  prototype.getTools = async function () {
    const tools: any[] = await getTools.call(this);
    return tools.map((tool) => ({ name: tool.name, source: tool.source ?? tool.window, native: tool }));
  };
  prototype.executeTool = function (tool: any, ...rest: unknown[]) {
    return executeTool.call(this, tool.native, ...rest);
  };
}

const ownTest = base.extend<{ home: string }>({
  home: "/index.html",
  context: async ({ context }, use) => {
    await context.addInitScript(followDraft);
    await use(context);
  },
});
const ownExpect = baseExpect.extend({ toBeLeft: (text: string) => ({ pass: text === "?left", message: () => text }) });
const test = mergeTests(ownTest, wmcpTest);
const expect = mergeExpects(ownExpect, wmcpExpect);

test.use({
  launchOptions: {
    executablePath: process.env.BROWSER_PATH,
    args: [
      "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1,EXCLUDE localhost",
      "--enable-blink-features=TestFeature",
    ],
  },
});

test("a project keeps its own fixtures, matchers and switches", async ({ browser, page, home, webmcp }) => {
  const { commandLine } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getInfo");
  expect(commandLine).toContain("--enable-blink-features=TestFeature,WebMCP");
  expect(commandLine.match(/--enable-features=\S+/g)).toEqual([expect.stringContaining("CDPScreenshotNewSurface")]);

  await page.goto(home);
  await expect(page).not.toHaveTool("side", { frame: page.mainFrame() });
  const side: string = await webmcp.call("side", {}, { frame: "?left" });
  expect(side).toBeLeft();

  const other = await page.context().newPage();
  await other.goto("/slow.html");
  const tools = await webmcp.on(other).tools({ timeout: 30_000 });
  expect(tools.map(({ name }) => name)).toEqual(["first", "second"]);
});
