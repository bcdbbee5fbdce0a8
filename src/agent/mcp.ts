import type { McpConfig, McpConnection, McpOptions } from "../adapters/mcp/connect.js";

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
      connections.push(await (await import("../adapters/mcp/load-sdk.js")).connectMcp(config, options));
  } catch (error) {
    await close();
    throw error;
  }
  const problems = connections.flatMap((connection) => connection.problems);
  return {
    tools: connections.flatMap(({ tools }) => tools),
    problems: problems.map(({ server, message }) => ({ path: `MCP server ${server}`, message })),
    close,
  };
}
