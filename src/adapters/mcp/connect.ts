import { checkFields } from "../../core/ports/check.js";
import type { McpConfig, McpConnection, McpOptions } from "./options.js";
import { loadSdk } from "./sdk.js";

/**
 * Connects to the servers in an `mcpServers` configuration, or in the JSON file at a path. A server that fails is in
 * `problems`, and never stops the others. Rejects only for a wrong option, an unreadable file or a missing SDK.
 */
export async function connectMcp(config: string | McpConfig, options: McpOptions = {}): Promise<McpConnection> {
  checkFields("connectMcp", options, ["needsApproval", "cwd", "env", "timeoutMs", "connectTimeoutMs"]);
  const [{ connectServers }] = await Promise.all([import("./servers.js"), loadSdk()]);
  return connectServers(config, options);
}
