import { defineConfig } from "@playwright/test";
import type { TestOptions } from "wmcp-kit/playwright";

export default defineConfig<TestOptions>({
  testDir: "e2e",
  workers: 2,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: [["list"], ["json", { outputFile: "results.json" }]],
  use: {
    baseURL: process.env.SITE,
    launchOptions: {
      executablePath: process.env.BROWSER_PATH,
      args: ["--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1,EXCLUDE localhost"],
    },
    wmcp: { args: ["--offline"] },
  },
});
