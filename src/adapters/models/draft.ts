import {
  type JsonObject,
  type ModelReply,
  type ProviderToolBlock,
  parseExactJson,
  type TextBlock,
  type ThinkingBlock,
  type Usage,
} from "../../core/ports/index.js";
import { BrokenReply } from "./failure.js";

/** A call whose arguments are still text. */
export interface DraftCall {
  type: "toolCall";
  providerCallId?: string;
  name: string;
  json: string;
  /** Why the arguments cannot be trusted, however they read. */
  argsError?: string;
  providerData?: JsonObject;
}

/** The same for a call that the provider runs. */
export type DraftProviderTool = Omit<ProviderToolBlock, "args" | "text"> & { json: string };

/** A block of a reply on its way. */
export type DraftBlock = TextBlock | ThinkingBlock | DraftCall | DraftProviderTool;

/** Token counts that do not overlap. */
export type Tokens = Omit<Usage, "cost">;

/** A reply on its way. It outlives a failed attempt, whose tokens count too. */
export interface Draft {
  content: DraftBlock[];
  /** Absent until the provider has said that the reply is complete. */
  stopReason?: ModelReply["stopReason"];
  explanation?: string;
  tokens?: Tokens;
  /** How many web searches the provider charges for. */
  searches?: number;
  /** Dollars, if the server states them. */
  cost?: number;
}

/** The delta that grows each type of block. */
export const DELTA_TYPES = { text: "text_delta", thinking: "thinking_delta", toolCall: "toolcall_delta" } as const;

/** Token counts from a provider whose prompt total includes the cached tokens. */
export function tokensWithin(prompt: number, counts: Partial<Record<keyof Tokens, number | null>>): Tokens {
  const [cacheRead, cacheWrite] = [counts.cacheRead ?? 0, counts.cacheWrite ?? 0];
  return { input: Math.max(0, prompt - cacheRead - cacheWrite), output: counts.output ?? 0, cacheRead, cacheWrite };
}

/** The blocks of a complete draft, with arguments parsed and tools under their real names. */
export function finishContent(draft: Draft, realNames: ReadonlyMap<string, string>): ModelReply["content"] {
  return draft.content
    .filter((block) => block.type !== "text" || block.text || block.providerData)
    .map((block) => {
      if (block.type === "providerTool") return finishProviderTool(block);
      if (block.type !== "toolCall") return block;
      const { json, name, ...call } = block;
      return { ...call, name: realNames.get(name) ?? name, ...(call.argsError ? { args: {} } : parseArguments(json)) };
    });
}

function finishProviderTool({ json, ...block }: DraftProviderTool): ProviderToolBlock {
  const { args } = parseArguments(json);
  const sources = [...new Map(block.sources.map((source) => [source.url, source])).values()];
  const lines = sources.map(({ url, title }) => `\n- ${title ? `${title}: ` : ""}${url}`);
  return {
    ...block,
    args,
    sources,
    text: `The provider ran ${block.name} with ${JSON.stringify(args)}${lines.join("")}`,
  };
}

/** The web pages that some of a provider's objects name. */
export function sourcesIn(candidates: unknown): ProviderToolBlock["sources"] {
  return [candidates].flat().flatMap((candidate) => {
    const { url, title } = Object(candidate);
    return typeof url === "string" ? { url, ...(typeof title === "string" && title && { title }) } : [];
  });
}

/** Adds the pages that a reply cites to the provider's last call, or to a stand-in if it showed none. */
export function addSources(content: DraftBlock[], sources: ProviderToolBlock["sources"]): void {
  const last = content.findLast((block) => block.type === "providerTool");
  if (last) last.sources.push(...sources);
  else if (sources.length > 0) content.push({ type: "providerTool", name: "web_search", json: "", sources });
}

/** The stop reason of a reply that filled the window. If there was no room even to begin, the request overflowed. */
export function stopAtFullWindow(content: readonly DraftBlock[]): "length" {
  if (content.some((block) => block.type === "toolCall" || (block.type === "text" && block.text.trim())))
    return "length";
  throw new BrokenReply("The context window is full.", { kind: "overflow" });
}

function parseArguments(json: string): { args: JsonObject; argsError?: string } {
  try {
    const value = parseExactJson(json.trim() || "{}") ?? {};
    // Some models encode the arguments twice.
    const args = typeof value === "string" && /^\s*\{/.test(value) ? parseExactJson(value) : value;
    if (typeof args === "object" && !Array.isArray(args)) return { args: args as JsonObject };
    return { args: {}, argsError: `The arguments must be a JSON object, not ${json.slice(0, 200)}` };
  } catch (error) {
    return { args: {}, argsError: `The arguments are not valid JSON: ${(error as Error).message}` };
  }
}
