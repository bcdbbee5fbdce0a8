import { checkFields } from "../../core/ports/check.js";
import { AgentHarnessError, messageOf } from "../../core/ports/index.js";
import type { McpConfig, McpConnection, McpOptions } from "./connect.js";

/**
 * Connects to the servers in an `mcpServers` configuration, or in the JSON file at a path. A server that fails is in
 * `problems`, and never stops the others. Rejects only for a wrong option, an unreadable file or a missing SDK.
 */
export async function connectMcp(config: string | McpConfig, options: McpOptions = {}): Promise<McpConnection> {
  checkFields("connectMcp", options, ["needsApproval", "cwd", "env", "timeoutMs", "connectTimeoutMs"]);
  const { connectServers } = await import("./servers.js").catch((cause) => {
    if (!messageOf(cause).includes("@modelcontextprotocol/client")) throw cause;
    const message = "MCP servers need the official SDK. Run: npm install @modelcontextprotocol/client";
    throw new AgentHarnessError("dependency_missing", message, { cause });
  });
  return connectServers(config, options);
}
