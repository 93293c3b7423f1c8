import { guard, instrumentTool, type CallRecord } from "wmcp-kit";
import "wmcp-kit/types";

export const records: CallRecord[] = [];

export const double: WebMCP.ModelContextTool = {
  name: "double",
  description: "Doubles a number",
  inputSchema: { type: "object", properties: { n: { type: "integer", maximum: 10 } }, required: ["n"] },
  outputSchema: { type: "object" },
  annotations: { readOnlyHint: true },
  execute: ({ n }) => ({ ok: true, twice: 2 * Number(n) }),
};

export async function register(activated: string[]) {
  const context = document.modelContext!;
  context.addEventListener("toolactivated", (event) => activated.push(event.toolName));
  const ready = context.registerTool(instrumentTool(guard(double), (record) => records.push(record)));
  context.waitForToolsUntil(ready);
  await ready;
}

export async function typesAreStrict(context: WebMCP.ModelContext): Promise<Window | null> {
  // @ts-expect-error A tool needs a description.
  await context.registerTool({ name: "bare", execute: () => 1 });
  // @ts-expect-error A tool needs an execute function.
  guard({ name: "bare", description: "Bare" });
  return (await context.getTools({ fromOrigins: [] }))[0].source;
}
