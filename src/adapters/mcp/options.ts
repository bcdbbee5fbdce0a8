import type { Tool } from "../../core/ports/index.js";

/** One server: a `command` to start, or a `url`. `${VAR}` and `${VAR:-default}` are filled in from the environment. */
export interface McpServerConfig {
  /** Default: `stdio` with a `command`, and `http` (streamable) with a `url`. */
  type?: "stdio" | "http" | "sse";
  command?: string;
  args?: readonly string[];
  /** The server gets these, and of this process's variables only the likes of `PATH` and `HOME`. */
  env?: Record<string, string>;
  cwd?: string;
  url?: string;
  headers?: Record<string, string>;
  disabled?: boolean;
  /** Seconds that a call may go without a reply or progress. A number above 3600 is milliseconds. */
  timeout?: number;
  /** Tools that have no effects, or `true` for all: they need no approval, and run again after a crash. */
  readOnly?: boolean | readonly string[];
  /** Tools that have effects but need no approval, or `true` for all. */
  autoApprove?: boolean | readonly string[];
  /** Tools to leave out. */
  disabledTools?: readonly string[];
  /** The only tools to offer. Default: all. */
  enabledTools?: readonly string[];
}

/** What an `mcpServers` file holds. */
export interface McpConfig {
  mcpServers: Record<string, McpServerConfig>;
}

/** Options of {@link connectMcp}. */
export interface McpOptions {
  /** Makes every tool wait for approval, except those that its server's entry lists as `readOnly` or `autoApprove`. */
  needsApproval?: boolean;
  /** Where commands start. Default: this process's working directory. */
  cwd?: string;
  /** The values for `${VAR}`. Default: `process.env`. */
  env?: Record<string, string | undefined>;
  /** How long a call may go without a reply or progress, unless its server has a `timeout`. Default: 60,000. */
  timeoutMs?: number;
  /** How long a server may take to start, and again to list its tools. Default: 30,000. */
  connectTimeoutMs?: number;
}

/** A server or a tool that was left out, and why. */
export interface McpProblem {
  server: string;
  message: string;
}

/** The tools of some running MCP servers. Its fields are replaced whenever a server changes its tools. */
export interface McpConnection {
  /** Each is named `SERVER__TOOL`. */
  tools: Tool[];
  /** What the servers say about how to use their tools, for the system prompt. It may be empty. */
  instructions: string;
  problems: McpProblem[];
  /** Calls `listener` after each change, so that it can give `tools` to `setTools`. Returns a function that stops that. */
  subscribe(listener: () => void): () => void;
  /** Ends the servers' processes and sessions. Close the harness first. */
  close(): Promise<void>;
}
