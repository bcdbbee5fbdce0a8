export {
  connectMcp,
  type McpConfig,
  type McpConnection,
  type McpOptions,
  type McpProblem,
  type McpServerConfig,
} from "../adapters/mcp/connect.js";
