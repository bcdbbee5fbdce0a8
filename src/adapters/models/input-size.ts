import type { ModelFailure } from "../../core/ports/index.js";
import type { Turn } from "./conversation.js";
import type { Tokens } from "./draft.js";
import { memoize } from "./memoize.js";
import type { WireRequest } from "./protocol.js";

function textsOf(turn: Turn): string[] {
  const blocks = [...(turn.role === "user" ? turn.results.flatMap(({ content }) => content) : []), ...turn.content];
  return blocks.flatMap((block) => (block.type === "text" ? block.text : []));
}

/** Adds up a measure of text over a request. Each turn is measured once. */
function total(measure: (text: string) => number): (wire: WireRequest) => number {
  const ofTurn = memoize((turn: Turn) => textsOf(turn).reduce((sum, text) => sum + measure(text), 0));
  return ({ systemPrompt, turns }) => turns.reduce((sum, turn) => sum + ofTurn(turn), measure(systemPrompt));
}

const charsIn = total((text) => text.length);
const wordsIn = total((text) => text.match(/\p{L}+/gu)?.length ?? 0);

/** Roughly how many tokens a request has. */
export function estimateInput(wire: WireRequest): number {
  return Math.ceil((charsIn(wire) + JSON.stringify(wire.tools).length) / 4);
}

/**
 * Ollama cuts a prompt that is over its window, and answers what is left. Only its count of tokens shows it: fewer than
 * the prompt has words, or just the size of a window and far too few for the text.
 */
export function cutPrompt(wire: WireRequest, { input, cacheRead, cacheWrite }: Tokens): ModelFailure | undefined {
  const read = input + cacheRead + cacheWrite;
  if (read <= 1024 || charsIn(wire) < read * 4) return undefined;
  const contextWindow = 2 ** Math.ceil(Math.log2(read));
  const fillsWindow = contextWindow - read < 8 && charsIn(wire) > read * 8;
  if (!fillsWindow && wordsIn(wire) * 0.8 < read) return undefined;
  const cure = "Give the server a larger window (for Ollama, set OLLAMA_CONTEXT_LENGTH), and pass it as contextWindow.";
  const message = `The server read only ${read} of about ${estimateInput(wire)} tokens, and cut the rest. ${cure}`;
  return { kind: "overflow", message, contextWindow };
}
