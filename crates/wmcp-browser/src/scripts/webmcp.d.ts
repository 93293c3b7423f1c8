// The parts of WebMCP that the page scripts and the demos use.

interface ModelContextTool {
  name: string;
  title?: string;
  description: string;
  inputSchema?: object;
  annotations?: Record<string, boolean>;
  execute(input: any, options: { signal: AbortSignal }): unknown;
}

interface ListedTool extends Omit<ModelContextTool, "execute"> {
  source?: Window;
  /** What Chromium 156 has for `source`. */
  window?: Window;
}

interface ModelContext extends EventTarget {
  getTools(): Promise<ListedTool[]>;
  executeTool(tool: ListedTool, input: object, options?: { signal?: AbortSignal }): Promise<string | null>;
  registerTool(tool: ModelContextTool, options?: { signal?: AbortSignal }): Promise<void>;
}

declare var ModelContext: { prototype: ModelContext; new (): ModelContext };

interface Document {
  readonly modelContext?: ModelContext;
}

interface SubmitEvent {
  readonly agentInvoked?: boolean;
  respondWith(reply: unknown): void;
}
