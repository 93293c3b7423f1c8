// Playwright's `test`, with WebMCP turned on and the `webmcp` fixture.

import { test as base } from "@playwright/test";

import { browserFlags, withWebMCP } from "./browser.js";
import { watchRegistrations } from "./in-page.js";
import { PageTools } from "./page-tools.js";
import { Runner } from "./runner.js";

/** @typedef {{ wmcp: import("./options.js").WmcpOptions }} TestOptions */
/** @typedef {import("@playwright/test").PlaywrightTestArgs & import("@playwright/test").PlaywrightTestOptions} TestArgs */
/** @typedef {import("@playwright/test").PlaywrightWorkerArgs & import("@playwright/test").PlaywrightWorkerOptions} WorkerArgs */

/** @type {import("@playwright/test").Fixtures<TestOptions & { webmcp: PageTools }, {}, TestArgs, WorkerArgs>} */
const fixtures = {
  wmcp: [{}, { option: true }],

  // An override of `launchOptions` would be lost to a `test.use({ launchOptions })`. Every launch needs this
  // fixture first, so it adds the switch to whichever options have won.
  playwright: async ({ playwright, browserName, launchOptions }, use) => {
    if (browserName === "chromium") launchOptions.args = withWebMCP(launchOptions.args);
    await use(playwright);
  },

  context: async ({ context }, use) => {
    await context.addInitScript(watchRegistrations);
    await use(context);
  },

  webmcp: async (
    {
      page,
      playwright,
      browserName,
      launchOptions,
      channel,
      extraHTTPHeaders,
      httpCredentials,
      ignoreHTTPSErrors,
      wmcp,
    },
    use,
    testInfo,
  ) => {
    const launched = browserName === "chromium" ? { ...launchOptions, channel } : {};
    const flags = browserFlags(launched, playwright.chromium.executablePath());
    if (ignoreHTTPSErrors) flags.push("--chrome-arg=--ignore-certificate-errors");
    const runner = new Runner(testInfo, {
      context: page.context(),
      access: { extraHTTPHeaders, httpCredentials },
      browserFlags: flags,
      defaults: wmcp,
    });
    await use(new PageTools(page, runner));
    await runner.end();
  },
};

/** @type {import("@playwright/test").TestType<TestArgs & TestOptions & { webmcp: PageTools }, WorkerArgs>} */
export const test = base.extend(fixtures);
