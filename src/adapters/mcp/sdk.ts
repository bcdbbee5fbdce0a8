// The SDK is optional. A bundler fails on a package that is not installed, unless its only import is one that is caught.
import { AgentHarnessError } from "../../core/ports/index.js";
import { loadFailure } from "../load-failure.js";

/** There once `loadSdk` has resolved. */
export let sdk: typeof import("@modelcontextprotocol/client");

export async function loadSdk(): Promise<void> {
  try {
    sdk = await import("@modelcontextprotocol/client");
  } catch (cause) {
    throw missing(cause);
  }
}

export async function loadStdioSdk() {
  try {
    return await import("@modelcontextprotocol/client/stdio");
  } catch (cause) {
    throw missing(cause);
  }
}

function missing(cause: unknown): AgentHarnessError {
  const message = loadFailure("An MCP server", "@modelcontextprotocol/client", cause);
  return new AgentHarnessError("dependency_missing", message, { cause });
}
