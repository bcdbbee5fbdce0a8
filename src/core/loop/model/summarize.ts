import type { ContextItem } from "../../compaction/cut-point.js";
import { CHARS_PER_TOKEN, estimateText } from "../../compaction/estimate.js";
import { takeNotes } from "../../compaction/notes.js";
import { SUMMARY_SYSTEM_PROMPT, summaryPrompt, transcriptOf } from "../../compaction/transcript.js";
import { density } from "../../compaction/window.js";
import { type ModelRequest, textOf } from "../../ports/index.js";
import type { Summary } from "../../session/entries.js";
import { Conversation } from "../../state/conversation.js";
import { beginAttempt, generate, isTooBig, receive, recordFailure } from "./attempt.js";
import { finalRequest, type Plan, transformed } from "./request.js";
import type { ModelScope } from "./scope.js";

/** The system prompt and the instructions around a piece. */
const FRAME_TOKENS = 300;

/** What to summarise. A hook may have given the `summary` already. */
export interface Material {
  step: "compaction" | "branch_summary";
  items: readonly ContextItem[];
  /** The summary of all that came before the items. */
  earlier: Summary | undefined;
  instructions: string | undefined;
  summary: string | undefined;
}

/** A summary with its notes. Undefined if a step failed for good, which the operation's state then says. */
export async function summarize(scope: ModelScope, plan: Plan, material: Material): Promise<Summary | undefined> {
  const summary = material.summary ?? (await writeSummary(scope, plan, material));
  if (summary === undefined) return undefined;
  const chars = plan.shares.notes * CHARS_PER_TOKEN;
  return { summary, ...takeNotes(material.items, material.earlier, scope.options.skills, chars) };
}

/** Feeds the transcript to the model in pieces that fit its window. Each piece's result is stored. */
async function writeSummary(scope: ModelScope, plan: Plan, { step, items, earlier, instructions }: Material) {
  const { journal, hooks, meter } = scope;
  const { op } = journal;
  const { model } = plan;
  const weight = density(journal.context, plan.fixedTokens);
  const messages = await transformed(hooks, step, Conversation.of(items.map((item) => item.message)));
  // A summary that was made for a larger window is itself material.
  const oversized = estimateText(earlier?.summary ?? "") * weight > plan.window / 3;
  const transcript = (oversized ? `${earlier?.summary}\n\n` : "") + transcriptOf(messages);

  /** How many summaries ran out of output. After each the model gets more room, and is asked to use less. */
  let cutOff = 0;
  while (!op.failure) {
    if (op.summary && op.summary.offset >= transcript.length) return op.summary.text;
    const { text, offset } = op.summary ?? { text: oversized ? "" : (earlier?.summary ?? ""), offset: 0 };
    const window = Math.min(plan.window, op.contextWindow ?? plan.window);
    const share = Math.min(plan.shares.summary, window / 5);
    const maxTokens = Math.ceil(Math.min(share * 2 ** cutOff, window * 0.4));
    const words = Math.ceil(Math.max(30, Math.min(1500, share / 2) / 2 ** Math.max(0, cutOff - 1)));
    const room = (window * 0.8 - maxTokens) / weight - estimateText(text + (instructions ?? "")) - FRAME_TOKENS;
    const piece = transcript.slice(offset, offset + Math.floor(Math.max(room, 100) * CHARS_PER_TOKEN));
    const prompt = summaryPrompt(piece, text, words, instructions);
    const request: ModelRequest = {
      step,
      systemPrompt: SUMMARY_SYSTEM_PROMPT,
      messages: [{ role: "user", content: [{ type: "text", text: prompt }] }],
      tools: [],
      ...(cutOff > 0 && { thinkingLevel: "off" }),
      maxTokens,
      cacheKey: step,
    };

    await beginAttempt(scope, step, model);
    const answer = await generate(scope, model, await finalRequest(hooks, model, request));
    const reply = await receive(scope, step, model, answer, estimateText(prompt));
    if (!reply.ok) {
      const smaller = Math.min(reply.error.contextWindow ?? window, (estimateText(prompt) * weight + maxTokens) * 0.7);
      const retry = { remedy: "retry", retryAt: 0, contextWindow: Math.ceil(smaller) } as const;
      recordFailure(scope, step, model, reply.error, isTooBig(reply.error) ? retry : undefined);
      continue;
    }
    const { content, stopReason, usage } = reply.value;
    const written = stopReason === "stop" ? textOf(content).trim() : "";
    if (written) {
      journal.record({ type: "summary_progress", text: written, offset: offset + piece.length, usage });
      meter.spend(step, model, usage, 0);
    } else if (stopReason === "length" || content.some((block) => block.type === "thinking")) {
      cutOff++;
      const message = "The model used up its output before the summary ended. Raise its maxTokens.";
      recordFailure(scope, step, model, { kind: "unusable", message, retryAfterMs: 0, usage });
    } else {
      recordFailure(scope, step, model, { kind: "unusable", message: "The model gave no summary.", usage });
    }
  }
  return undefined;
}
