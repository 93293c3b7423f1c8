// The MCP calls and characters that one job costs an agent that has not met the sites:
// "Of the shop's 200 orders, give each backordered one's id, SKU and quantity to the supplier and to the help desk."
// Each agent sees the name, description and fields of every site's tools once, and all scripts are equally terse.
// Usage: node bench/job.mjs WMCP CHROME. RELEASED_WMCP, DEVTOOLS_MCP and AGENT_BROWSER name the other programs.

import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";

import { startAgentBrowser, startDevtoolsMcp } from "./peers.mjs";
import { connect, listen } from "./support.mjs";

/** @typedef {Awaited<ReturnType<typeof connect>>} Server */
/** @typedef {(name: string, input: object) => Promise<string>} Call A counted call, which gives the reply's text. */
/** @typedef {{ name: string, description: string, inputSchema: object, run(input: any): unknown }} Tool */

const [wmcp, chrome] = process.argv.slice(2);
const { RELEASED_WMCP, DEVTOOLS_MCP, AGENT_BROWSER } = process.env;
const BASELINE = "released wmcp";

const PRODUCTS = ["Sencha 100 g", "Earl Grey 250 g", "Glass teapot", "Bamboo whisk", "Rooibos 500 g", "Stoneware mug"];
const STATUSES = ["open", "shipped", "delivered"];
const ORDERS = Array.from({ length: 200 }, (_, index) => ({
  id: 1001 + index,
  sku: `TEA-${310 + (index % PRODUCTS.length)}`,
  name: PRODUCTS[index % PRODUCTS.length],
  quantity: 1 + ((index * 5) % 11),
  price: 6.5 + 3 * (index % PRODUCTS.length),
  status: (index * 37) % 200 < 20 ? "backordered" : STATUSES[index % STATUSES.length],
}));

/**
 * @param {string} name
 * @param {string} description
 * @param {Record<string, string>} fields Their types. A name that ends in `?` is optional.
 * @param {Tool["run"]} [run] Only the tools that the job needs have one.
 * @returns {Tool}
 */
function tool(name, description, fields, run = () => ({ ok: false })) {
  const properties = Object.fromEntries(Object.entries(fields).map(([key, type]) => [key.replace("?", ""), { type }]));
  const required = Object.keys(fields).filter((key) => !key.endsWith("?"));
  return { name, description, inputSchema: { type: "object", properties, required }, run };
}

/**
 * @param {string} title
 * @param {Tool[]} tools
 */
function site(title, tools) {
  const template = readFileSync(new URL("job.html", import.meta.url), "utf8");
  const page = template.replace("/* site */ null", JSON.stringify({ title, tools }));
  return listen(async (request, response) => {
    const called = tools.find(({ name }) => request.url === `/${name}`);
    if (called) response.end(JSON.stringify(called.run(await json(request))));
    else response.writeHead(200, { "content-type": "text/html" }).end(page);
  });
}

/** @type {Record<"requests" | "tickets", object[]>} */
const added = { requests: [], tickets: [] };

// The description gives the rows' shape, so no agent has to fetch a sample.
const shop = await site("Shop", [
  tool(
    "list_orders",
    "Lists orders, 100 at most, as {total, orders: [{id, sku, name, quantity, price, status}]}. A status is open, backordered, shipped or delivered.",
    { "offset?": "integer", "limit?": "integer" },
    ({ offset = 0, limit = 100 }) => ({
      total: ORDERS.length,
      orders: ORDERS.slice(offset, offset + Math.min(limit, 100)),
    }),
  ),
  tool("get_order", "Gives one order, with its customer and address.", { id: "integer" }),
  tool("cancel_order", "Cancels an order that has not shipped.", { id: "integer", "reason?": "string" }),
]);
const supplier = await site("Supplier", [
  tool("check_stock", "Tells how many of a product are in stock.", { sku: "string" }),
  tool(
    "add_request",
    "Requests a restock of one product for an order.",
    { order: "integer", sku: "string", qty: "integer" },
    (row) => ({ ok: true, id: added.requests.push(row) }),
  ),
  tool("withdraw_request", "Withdraws a restock request.", { id: "integer" }),
]);
const desk = await site("Help desk", [
  tool("search_tickets", "Finds tickets by their text.", { query: "string", "limit?": "integer" }),
  tool(
    "add_ticket",
    "Opens a ticket for one delayed order.",
    { orderId: "integer", product: "string", units: "integer", "note?": "string" },
    (row) => ({ ok: true, id: added.tickets.push(row) }),
  ),
  tool("close_ticket", "Closes a ticket.", { id: "integer", "resolution?": "string" }),
]);

/** Each site that is written to. `fields` are its names for an order's id, SKU and quantity. */
const DESTINATIONS = [
  { url: supplier, adder: "add_request", fields: ["order", "sku", "qty"], rows: added.requests },
  { url: desk, adder: "add_ticket", fields: ["orderId", "product", "units"], rows: added.tickets },
];

/**
 * The inputs that the job makes of these orders.
 * @param {typeof ORDERS} orders
 * @param {string[]} fields
 */
function inputs(orders, [id, sku, quantity]) {
  return orders
    .filter(({ status }) => status === "backordered")
    .map((order) => ({ [id]: order.id, [sku]: order.sku, [quantity]: order.quantity }));
}

/**
 * The job with one MCP call for each call of a page's tool. Every order passes through the model.
 * @param {Call} call
 */
async function callByCall(call) {
  const list = async (/** @type {object} */ input) => JSON.parse(await call("webmcp_tool_list_orders", input)).output;
  await call("open_page", { url: shop });
  const { total, orders } = await list({});
  while (orders.length < total) orders.push(...(await list({ offset: orders.length })).orders);
  for (const { url, adder, fields } of DESTINATIONS) {
    await call("open_page", { url });
    for (const input of inputs(orders, fields)) await call(`webmcp_tool_${adder}`, input);
  }
}

/**
 * An expression that gives these members of each of a page's tools, and its fields.
 * @param {string} members
 */
const listInPage = (members) =>
  `document.modelContext.getTools().then(l=>l.map(t=>[${members},Object.keys(t.inputSchema.properties)]).join(';'))`;

/**
 * The job with a script in each page. Only the three fields of the 20 orders pass through the model.
 * @param {(url: string) => Promise<unknown>} open Opens a site, and shows its tools.
 * @param {(body: string) => Promise<any>} run Runs the body of an async function in the page.
 */
async function scriptPerPage(open, run) {
  const find = (/** @type {string} */ name) =>
    `let m=document.modelContext,t=(await m.getTools()).find(t=>t.name=='${name}')`;
  await open(shop);
  /** @type {string} */
  const rows = await run(
    `${find("list_orders")},r=[];for(let offset of[0,100])r.push(...JSON.parse(await m.executeTool(t,{offset})).orders);` +
      "return r.filter(o=>o.status=='backordered').map(o=>[o.id,o.sku,o.quantity]).join(' ')",
  );
  for (const { url, adder, fields } of DESTINATIONS) {
    const [id, sku, quantity] = fields;
    await open(url);
    await run(
      `${find(adder)},r;for(let o of'${rows}'.split(' ')){let[a,b,c]=o.split(',');` +
        `r=await m.executeTool(t,{${id}:+a,${sku}:b,${quantity}:+c})}return r`,
    );
  }
}

/**
 * The job with one script that meets the sites and one that uses them. No order passes through the model.
 * @param {Call} call
 */
async function scriptAcrossPages(call) {
  const run = async (/** @type {string} */ code) => JSON.parse(await call("webmcp_run_script", { code })).output;
  /** @type {[unknown, string][]} */
  const pages = await run(
    `let r=[];for(let u of['${shop}','${supplier}','${desk}']){let p=await open(u);` +
      "r.push([p.pageId,p.tools.map(t=>[t.signature,t.description]).join(';')])}return r",
  );
  const [source, ...others] = pages.map(([pageId]) => `page(${JSON.stringify(pageId)})`);
  const writes = DESTINATIONS.map(
    ({ adder, fields: [id, sku, quantity] }, index) =>
      `await ${others[index]}.call('${adder}',{${id}:o.id,${sku}:o.sku,${quantity}:o.quantity})`,
  );
  await run(
    `let r;for(let offset of[0,100])for(let o of(await ${source}.call('list_orders',{offset})).orders)` +
      `if(o.status=='backordered')r=[${writes}];return r`,
  );
}

/** @param {Call} call */
function relayScripts(call) {
  const evaluate = (/** @type {string} */ code) =>
    call("webmcp_call_tool", { name: "chrome_evaluate_script", input: { function: code } });
  return scriptPerPage(
    async (url) => {
      await call("webmcp_call_tool", { name: "chrome_navigate_page", input: { url } });
      await evaluate(`()=>${listInPage("t.name,t.description")}`);
    },
    async (body) => JSON.parse(/".*"/.exec(await evaluate(`async()=>{${body}}`))?.[0] ?? ""),
  );
}

/**
 * @param {string} opener The name of the tool that takes a `url`.
 * @param {string} evaluator The name of the tool that takes a `script`.
 * @param {string} members What the agent asks of each tool, besides its fields.
 * @returns {(call: Call) => Promise<void>}
 */
function peerScripts(opener, evaluator, members) {
  return (call) =>
    scriptPerPage(
      async (url) => {
        await call(opener, { url });
        await call(evaluator, { script: listInPage(members) });
      },
      async (body) => JSON.parse(await call(evaluator, { script: `(async()=>{${body}})()` })),
    );
}

/**
 * Counts a job, and checks what reached the sites.
 * @param {Server} server
 * @param {(call: Call) => Promise<void>} job
 */
async function measure(server, job) {
  const count = { calls: 0, toolList: 0, arguments: 0, replies: 0 };
  try {
    const { tools } = await server.request("tools/list", {});
    count.toolList = JSON.stringify(tools).length + server.instructions.length;
    await job(async (name, input) => {
      /** @type {{ content: { text?: string }[] }} */
      const { content } = await server.call(name, input);
      const reply = content.map(({ text = "" }) => text).join("");
      count.calls++;
      count.arguments += JSON.stringify(input).length;
      count.replies += reply.length;
      return reply;
    });
  } finally {
    await server.end();
  }
  for (const { fields, rows } of DESTINATIONS) deepStrictEqual(rows.splice(0), inputs(ORDERS, fields));
  return { ...count, total: count.toolList + count.arguments + count.replies };
}

/** @type {(program: string, ...flags: string[]) => Promise<Server>} */
const startRelay = (program, ...flags) => connect([program, "relay", "--headless", "--chrome", chrome, ...flags]);

/** @type {Record<string, Awaited<ReturnType<typeof measure>>>} */
const counts = {};
if (RELEASED_WMCP) {
  counts[BASELINE] = await measure(await startRelay(RELEASED_WMCP), callByCall);
  const relay = await startRelay(RELEASED_WMCP, "--stable", "--allow-scripts");
  counts[`${BASELINE} --stable --allow-scripts`] = await measure(relay, relayScripts);
}
if (DEVTOOLS_MCP) {
  const peer = await startDevtoolsMcp(DEVTOOLS_MCP, chrome, ["--slim"]);
  counts["chrome-devtools-mcp --slim"] = await measure(
    peer,
    peerScripts("navigate", "evaluate", "t.name,t.description"),
  );
}
if (AGENT_BROWSER) {
  // `core` is its smallest profile with scripts. `tabs,webmcp` lists less, but costs more in replies than it saves.
  const peer = await startAgentBrowser(AGENT_BROWSER, chrome, "core");
  // Opening a page gives the descriptions.
  counts["agent-browser"] = await measure(peer, peerScripts("agent_browser_open", "agent_browser_eval", "t.name"));
}
counts.wmcp = await measure(await startRelay(wmcp), scriptAcrossPages);
counts["wmcp --slim"] = await measure(await startRelay(wmcp, "--slim"), scriptAcrossPages);

if (RELEASED_WMCP) {
  for (const count of Object.values(counts))
    Object.assign(count, { ratio: Number((count.total / counts[BASELINE].total).toFixed(3)) });
}
console.table(counts);
