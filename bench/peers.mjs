// Starts the relay's peers: headless, offline, and with no profile of the user's.

import { execFileSync } from "node:child_process";

import { OFFLINE, connect, env, folder } from "./support.mjs";

/**
 * @param {string} program
 * @param {string} chrome
 * @param {string[]} toolFlags The flags that choose its tools.
 */
export function startDevtoolsMcp(program, chrome, toolFlags) {
  const switches = ["--no-sandbox", "--enable-features=WebMCP", OFFLINE].map((flag) => `--chromeArg=${flag}`);
  const flags = ["--headless", "--isolated", "--no-usage-statistics", "--no-performance-crux", ...toolFlags];
  return connect([program, ...flags, `--executablePath=${chrome}`, ...switches], {
    CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1",
  });
}

/**
 * @param {string} program
 * @param {string} chrome
 * @param {string} profiles The profiles of tools, with commas between.
 */
export async function startAgentBrowser(program, chrome, profiles) {
  const variables = {
    HOME: folder,
    AGENT_BROWSER_SOCKET_DIR: folder,
    AGENT_BROWSER_EXECUTABLE_PATH: chrome,
    AGENT_BROWSER_ARGS: `--no-sandbox\n${OFFLINE}`,
  };
  const peer = await connect([program, "mcp", "--tools", profiles], variables);
  // Its daemon outlives the server, and only one profile has a tool that closes it.
  const end = () => {
    execFileSync(program, ["close"], { env: { ...env, ...variables }, stdio: "ignore" });
    return peer.end();
  };
  return { ...peer, end };
}
