import {
  type JsonObject,
  type ModelReply,
  parseExactJson,
  type TextBlock,
  type ThinkingBlock,
  type Usage,
} from "../../core/ports/index.js";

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

/** A block of a reply on its way. */
export type DraftBlock = TextBlock | ThinkingBlock | DraftCall;

/** Token counts that do not overlap. */
export type Tokens = Omit<Usage, "cost">;

/** A reply on its way. It outlives a failed attempt, whose tokens count too. */
export interface Draft {
  content: DraftBlock[];
  /** Absent until the provider has said that the reply is complete. */
  stopReason?: ModelReply["stopReason"];
  tokens?: Tokens;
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
      if (block.type !== "toolCall") return block;
      const { json, name, ...call } = block;
      return { ...call, name: realNames.get(name) ?? name, ...(call.argsError ? { args: {} } : parseArguments(json)) };
    });
}

function parseArguments(json: string): { args: JsonObject; argsError?: string } {
  try {
    const args = parseExactJson(json.trim() || "{}") ?? {};
    if (typeof args === "object" && !Array.isArray(args)) return { args: args as JsonObject };
    return { args: {}, argsError: `The arguments must be a JSON object, not ${json.slice(0, 200)}` };
  } catch (error) {
    return { args: {}, argsError: `The arguments are not valid JSON: ${(error as Error).message}` };
  }
}
