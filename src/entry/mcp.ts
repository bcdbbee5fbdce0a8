export { connectMcp } from "../adapters/mcp/connect.js";
export type { McpConfig, McpConnection, McpOptions, McpProblem, McpServerConfig } from "../adapters/mcp/options.js";
