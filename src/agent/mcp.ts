import type { McpConfig, McpConnection, McpOptions } from "../adapters/mcp/options.js";
import type { AgentHarness } from "../core/harness.js";
import type { Tool } from "../core/ports/index.js";

/** Running MCP servers. */
export type McpServers = Awaited<ReturnType<typeof connectServers>>;

/** MCP files, or what such files hold. */
export interface McpSources extends Pick<McpOptions, "needsApproval" | "cwd"> {
  configs?: readonly (string | McpConfig)[];
}

/** Connects to all the servers. If one file is refused, those of the others are closed again. */
export async function connectServers({ configs = [], ...options }: McpSources) {
  const connections: McpConnection[] = [];
  const close = () => Promise.all(connections.map((connection) => connection.close()));
  try {
    for (const config of configs)
      connections.push(await (await import("../adapters/mcp/connect.js")).connectMcp(config, options));
  } catch (error) {
    await close();
    throw error;
  }
  const problems = connections.flatMap((connection) => connection.problems);
  const tools = () => connections.flatMap((connection) => connection.tools);
  return {
    problems: problems.map(({ server, message }) => ({ path: `MCP server ${server}`, message })),
    tools,
    /** What the servers say about their tools, as it follows a system prompt. */
    instructions: connections.map((connection) => () => connection.instructions && `\n\n${connection.instructions}`),
    /** Gives a harness the servers' tools, and keeps them up to date until it closes. */
    offerTo(harness: AgentHarness): void {
      let offered: Tool[] = [];
      const update = () => {
        const current = tools();
        harness.setTools([...harness.getTools().filter((tool) => !offered.includes(tool)), ...current]);
        offered = current;
      };
      update();
      for (const connection of connections) {
        const stop = connection.subscribe(update);
        harness.subscribe(({ type }) => type === "close" && stop());
      }
    },
    close,
  };
}
