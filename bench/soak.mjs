// One relay through many navigations, calls, scripts and sign-ins: its memory, and its tabs.
// Usage: node bench/soak.mjs WMCP CHROME [ROUNDS]. A round is a navigation and 20 calls,
// and a script of nine calls on a page whose session has ended.

import { members } from "./members.mjs";
import { connect, megabytes, serve } from "./support.mjs";

const [wmcp, chrome, rounds = "500"] = process.argv.slice(2);
const [origin, app] = [await serve("relay.html"), await members({ routes: 20, records: 1000 })];
const relay = await connect([wmcp, "relay", "--headless", "--chrome", chrome, "--config", app.config]);
const code = `const page = await open("${app.origin}/c/c");
  for (let seats = 1; seats <= 9; seats++) await page.call("set_seats", { seats });`;
const residentMegabytes = [];
for (let round = 1; round <= Number(rounds); round++) {
  await relay.call("open_page", { url: `${origin}/${round}` });
  for (let qty = 1; qty <= 20; qty++) await relay.call("webmcp_tool_set_tea", { tea: "green", qty });
  app.endSessions();
  const { pages = [] } = (await relay.call("webmcp_run_script", { code })).structuredContent;
  for (const { pageId } of pages) await relay.call("chrome_close_page", { pageId });
  if (round % (Number(rounds) / 10) === 0) residentMegabytes.push(megabytes(relay.child.pid, "VmRSS"));
}
const tabs = (await relay.call("chrome_list_pages", {})).content[0].text;
console.log({ residentMegabytes, signIns: app.signIns(), tabs });
await relay.end();
