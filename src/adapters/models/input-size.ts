import type { ModelFailure } from "../../core/ports/index.js";
import type { Tokens } from "./draft.js";
import type { WireRequest } from "./protocol.js";

function textOf({ systemPrompt, turns }: WireRequest): string[] {
  const blocks = turns.flatMap((turn) => [
    ...(turn.role === "user" ? turn.results.flatMap(({ content }) => content) : []),
    ...turn.content,
  ]);
  return [systemPrompt, ...blocks.flatMap((block) => (block.type === "text" ? block.text : []))];
}

const lengthOf = (texts: string[]) => texts.reduce((sum, text) => sum + text.length, 0);

/** Roughly how many tokens a request has. */
export function estimateInput(wire: WireRequest): number {
  return Math.ceil((lengthOf(textOf(wire)) + JSON.stringify(wire.tools).length) / 4);
}

/**
 * Ollama cuts a prompt that is over its window, and answers what is left. Only its count of tokens shows it: fewer than
 * the prompt has words, or just the size of a window and far too few for the text.
 */
export function cutPrompt(wire: WireRequest, { input, cacheRead, cacheWrite }: Tokens): ModelFailure | undefined {
  const read = input + cacheRead + cacheWrite;
  const texts = textOf(wire);
  if (read <= 1024 || lengthOf(texts) < read * 4) return undefined;
  const contextWindow = 2 ** Math.ceil(Math.log2(read));
  const fillsWindow = contextWindow - read < 8 && lengthOf(texts) > read * 8;
  const words = texts.reduce((sum, text) => sum + (text.match(/\p{L}+/gu)?.length ?? 0), 0);
  if (!fillsWindow && words * 0.8 < read) return undefined;
  const cure = "Give the server a larger window (for Ollama, set OLLAMA_CONTEXT_LENGTH), and pass it as contextWindow.";
  const message = `The server read only ${read} of about ${estimateInput(wire)} tokens, and cut the rest. ${cure}`;
  return { kind: "overflow", message, contextWindow };
}
