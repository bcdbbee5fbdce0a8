import type * as acp from "@agentclientprotocol/sdk";
import type { McpConfig } from "../adapters/mcp/options.js";
import type { FileChange } from "../agent/file-change.js";
import { check } from "../core/ports/check.js";
import type { ContentBlock } from "../core/ports/index.js";
import type { CallInfo } from "../core/session/records.js";

/** A block of an editor's prompt, as a model gets it. */
export function fromEditor(block: acp.ContentBlock): ContentBlock {
  check(block.type !== "audio", "Belay takes no audio.");
  switch (block.type) {
    case "text":
      return { type: "text", text: block.text };
    case "image":
      return { type: "image", data: block.data, mimeType: block.mimeType };
    case "resource_link":
      return { type: "text", text: `[${block.name}](${block.uri})` };
    case "resource": {
      const { resource } = block;
      const { uri, mimeType } = resource;
      if ("text" in resource)
        return { type: "text", text: `\n<file uri=${JSON.stringify(uri)}>\n${resource.text}\n</file>\n` };
      if (mimeType?.startsWith("image/")) return { type: "image", data: resource.blob, mimeType };
      return { type: "file", data: resource.blob, mimeType: mimeType ?? "application/octet-stream", name: uri };
    }
  }
}

/** A stored block, as an editor shows it. */
export function toEditor(block: ContentBlock): acp.ContentBlock {
  if (block.type === "image") return { type: "image", data: block.data, mimeType: block.mimeType };
  return { type: "text", text: block.type === "text" ? block.text : `[${block.name ?? "file"}]` };
}

/** Editors read a call's text as Markdown, which must not restyle or hide a command or its output. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text.replace(/\n$/, "")}\n${fence}`;
}

export function verbatim(text: string): acp.ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text) } };
}

export function diffOf({ path, before, after }: FileChange): acp.ToolCallContent[] {
  const diff = { type: "diff", path, oldText: before ?? null, newText: after } as const;
  return before === undefined ? [verbatim("This replaces all that the file holds."), diff] : [diff];
}

/** Each built-in tool's kind, and the argument that says the most about a call. */
const BUILTIN = new Map<string, [acp.ToolKind, string]>([
  ["read", ["read", "path"]],
  ["ls", ["read", "path"]],
  ["write", ["edit", "path"]],
  ["edit", ["edit", "path"]],
  ["grep", ["search", "pattern"]],
  ["find", ["search", "pattern"]],
  ["bash", ["execute", "command"]],
]);

/** How an editor names a call. */
export function toolCallOf({ callId, toolName, args }: CallInfo) {
  const [kind, argument] = BUILTIN.get(toolName) ?? (["other", ""] as const);
  const subject = args[argument];
  const title = typeof subject === "string" ? `${toolName} ${subject}` : toolName;
  return { toolCallId: callId, title, kind, rawInput: args };
}

/** An editor's MCP servers, as an MCP file would hold them. */
export function mcpConfigOf(servers: readonly acp.McpServer[]): McpConfig {
  const record = (pairs: { name: string; value: string }[]) =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  const entryOf = (server: acp.McpServer) =>
    "command" in server
      ? { command: server.command, args: server.args, env: record(server.env) }
      : { type: server.type, url: server.url, headers: record(server.headers) };
  return { mcpServers: Object.fromEntries(servers.map((server) => [server.name, entryOf(server)])) };
}
