export type { McpConfig, McpConnection, McpOptions, McpProblem, McpServerConfig } from "../adapters/mcp/connect.js";
export { connectMcp } from "../adapters/mcp/load-sdk.js";
