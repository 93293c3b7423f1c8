#!/usr/bin/env node
// Takes the command line of Codex, Claude Code or Gemini CLI, and does its task over real MCP. STAND_IN says how well.
import { readFileSync, writeFileSync } from "node:fs";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const args = process.argv.slice(2);
const after = (flag) => args[args.indexOf(flag) + 1];
const fromFile = (path) => JSON.parse(readFileSync(path, "utf8")).mcpServers["webmcp-relay"];
const setting = (name) =>
  JSON.parse(args.find((arg) => arg.startsWith(`mcp_servers.webmcp-relay.${name}=`)).replace(/^[^=]*=/, ""));
const server =
  args[0] === "exec"
    ? { command: setting("command"), args: setting("args") }
    : fromFile(args.includes("--mcp-config") ? after("--mcp-config") : ".gemini/settings.json");
const prompt = readFileSync(0, "utf8") || args.at(-1);

const manner = process.env.STAND_IN ?? "honest";
if (manner === "logged-out") process.exit(3);
if (manner === "stuck") await new Promise(() => setInterval(() => {}, 1000));

const client = new Client({ name: "stand-in", version: "1" });
await client.connect(new StdioClientTransport({ command: server.command, args: server.args, env: process.env }));
await client.listTools();
const toolCalls = [];
async function call(name, input, resultText) {
  const result = resultText ? { content: [{ text: resultText }] } : await client.callTool({ name, arguments: input });
  toolCalls.push({ name, arguments: input, isError: result.isError, resultText: result.content[0].text });
}
if (manner !== "idle") {
  await call("open_page", { url: prompt.match(/The site is (\S+)/)[1] });
  await call("webmcp_tool_pretend", {}, manner === "lying" ? "Added." : undefined);
}
await client.close();
if (manner !== "silent") writeFileSync("transcript.json", JSON.stringify({ toolCalls, answer: "Added." }));
