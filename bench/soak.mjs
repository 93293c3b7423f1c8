// One relay through 10,000 calls and 500 navigations: its memory, and its tabs.
// Usage: node bench/soak.mjs WMCP CHROME [NAVIGATIONS]. Each has 20 calls.

import { connect, megabytes, serve } from "./support.mjs";

const [wmcp, chrome, navigations = "500"] = process.argv.slice(2);
const [origin, relay] = [await serve("relay.html"), await connect([wmcp, "relay", "--headless", "--chrome", chrome])];
const residentMegabytes = [];
for (let page = 1; page <= Number(navigations); page++) {
  await relay.call("open_page", { url: `${origin}/${page}` });
  for (let qty = 1; qty <= 20; qty++) await relay.call("webmcp_tool_set_tea", { tea: "green", qty });
  if (page % (Number(navigations) / 10) === 0) residentMegabytes.push(megabytes(relay.child.pid, "VmRSS"));
}
console.log({ residentMegabytes, tabs: (await relay.call("chrome_list_pages", {})).content[0].text });
await relay.end();
