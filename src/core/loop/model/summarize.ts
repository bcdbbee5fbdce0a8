import type { ContextItem } from "../../compaction/cut-point.js";
import { CHARS_PER_TOKEN, estimateText } from "../../compaction/estimate.js";
import { stretchesOf } from "../../compaction/find-fault.js";
import { takeNotes } from "../../compaction/notes.js";
import { excerptOf, SUMMARY_SYSTEM_PROMPT, summaryPrompt, transcriptOf } from "../../compaction/transcript.js";
import { density } from "../../compaction/window.js";
import type { ModelFailure, ModelRequest } from "../../ports/index.js";
import type { Summary } from "../../session/entries.js";
import { refOf } from "../../setup/models.js";
import { Conversation } from "../../state/conversation.js";
import { answerOf } from "../../values/reply.js";
import { beginAttempt, generate, isTooBig, receive, recordFailure } from "./attempt.js";
import { probeForCure } from "./refusal.js";
import { finalRequest, type Plan, transformed } from "./request.js";
import type { ModelScope } from "./scope.js";

/** The system prompt and the instructions around a piece. */
const FRAME_TOKENS = 300;
const STRETCH_CHARS = 1000;
const REFUSED_NOTE = "\n[A part was left out, because the provider refused it.]\n";

/** What to summarise. A hook may have given the `summary` already. */
export interface Material {
  step: "compaction" | "branch_summary";
  items: readonly ContextItem[];
  /** The summary of all that came before the items. */
  earlier: Summary | undefined;
  instructions: string | undefined;
  summary: string | undefined;
  /** Whether a run cannot go on without it. If the model will not write it, an excerpt then takes its place. */
  isNeeded?: boolean;
}

/** A summary with its notes. Undefined if a step failed for good, which the operation's state then says. */
export async function summarize(scope: ModelScope, plan: Plan, material: Material): Promise<Summary | undefined> {
  const summary = material.summary ?? (await writeSummary(scope, plan, material));
  if (summary === undefined) return undefined;
  const chars = plan.shares.notes * CHARS_PER_TOKEN;
  return { summary, ...takeNotes(material.items, material.earlier, scope.options.skills, chars) };
}

/** Feeds the transcript to the model in pieces that fit its window. Each piece's result is stored. */
async function writeSummary(scope: ModelScope, plan: Plan, material: Material) {
  const { step, items, earlier, instructions } = material;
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
  /** Stretches of the transcript that the provider refuses. */
  const refused: string[] = [];
  while (!op.failure) {
    if (op.summary && op.summary.offset >= transcript.length) return op.summary.text;
    const { text, offset } = op.summary ?? { text: oversized ? "" : (earlier?.summary ?? ""), offset: 0 };
    const window = Math.min(plan.window, op.contextWindow ?? plan.window);
    const share = Math.min(plan.shares.summary, window / 5);
    const maxTokens = Math.ceil(Math.min(share * 2 ** cutOff, window * 0.4));
    const words = Math.ceil(Math.max(30, Math.min(1500, share / 2) / 2 ** Math.max(0, cutOff - 1)));
    const room = (window * 0.8 - maxTokens) / weight - estimateText(text + (instructions ?? "")) - FRAME_TOKENS;
    const piece = transcript.slice(offset, offset + Math.floor(Math.max(room, 100) * CHARS_PER_TOKEN));
    const shown = refused.reduce((rest, stretch) => rest.replaceAll(stretch, REFUSED_NOTE), piece);
    const promptOf = (part: string) => summaryPrompt(part, text, words, instructions);
    const requestOf = (part: string): ModelRequest => ({
      step,
      systemPrompt: SUMMARY_SYSTEM_PROMPT,
      messages: [{ role: "user", content: [{ type: "text", text: promptOf(part) }] }],
      tools: [],
      ...(cutOff > 0 && { thinkingLevel: "off" }),
      maxTokens,
      cacheKey: `${journal.log.id}/${journal.lane}/${step}`,
    });

    const attempt = await beginAttempt(scope, step, model);
    const takesExcerpt = material.isNeeded && attempt >= scope.options.retry.maxAttempts;
    const noteUnusable = (failure: Omit<ModelFailure, "kind">) => {
      if (!takesExcerpt) return recordFailure(scope, step, model, { ...failure, kind: "unusable" });
      const { usage } = failure;
      const excerpt = excerptOf(`${text}\n\n${transcript.slice(offset)}`.trim(), (share / weight) * CHARS_PER_TOKEN);
      journal.record({ type: "summary_progress", text: excerpt, offset: transcript.length, usage });
      meter.spend(step, model, usage, 1);
      const message = `An excerpt of the conversation takes the place of its summary. ${failure.message}`;
      journal.emit({ type: "concession", model: refOf(model), message });
    };
    const tokens = estimateText(promptOf(shown));
    const answer = await generate(scope, model, await finalRequest(hooks, model, requestOf(shown)));
    const reply = await receive(scope, step, model, answer, tokens);
    if (!reply.ok || reply.value.stopReason === "refusal") {
      const message = "The model refused to write it.";
      const first: ModelFailure = reply.ok ? { kind: "refused", message, usage: reply.value.usage } : reply.error;
      const { failure, omit } =
        first.kind === "refused" ? await findRefused(scope, plan, first, shown, requestOf) : { failure: first };
      if (reply.ok && material.isNeeded && (takesExcerpt || !omit) && failure.kind === "refused") {
        noteUnusable(failure);
        continue;
      }
      refused.push(...(omit ?? []));
      const smaller = Math.min(failure.contextWindow ?? window, (tokens * weight + maxTokens) * 0.7);
      const contextWindow = isTooBig(failure) ? Math.ceil(smaller) : undefined;
      recordFailure(
        scope,
        step,
        model,
        failure,
        omit || contextWindow ? { remedy: "retry", retryAt: 0, contextWindow } : undefined,
      );
      continue;
    }
    const { content, stopReason, usage, model: author = model } = reply.value;
    const written = stopReason === "stop" ? answerOf(content).trim() : "";
    if (written) {
      journal.record({ type: "summary_progress", text: written, offset: offset + piece.length, usage });
      meter.spend(step, author, usage, 1);
    } else if (stopReason === "length" || content.some((block) => block.type === "thinking")) {
      cutOff++;
      const message = "The model used up its output before the summary ended. Raise its maxTokens.";
      noteUnusable({ message, retryAfterMs: 0, usage });
    } else {
      noteUnusable({ message: "The model gave no summary.", usage });
    }
  }
  return undefined;
}

/** Finds the stretches of a piece that the provider refuses, or that the piece is too long. */
async function findRefused(
  scope: ModelScope,
  { model }: Plan,
  failure: ModelFailure,
  piece: string,
  requestOf: (piece: string) => ModelRequest,
): Promise<{ failure: ModelFailure; omit?: string[] }> {
  const parts = stretchesOf(piece, STRETCH_CHARS).map((text) => {
    return { text, group: text, tokens: estimateText(text), isMedia: false, isNew: true };
  });
  const requestOfParts = (some: readonly { text: string }[]) => requestOf(some.map(({ text }) => text).join(""));
  const found = await probeForCure(scope, model, parts, requestOfParts, { culprits: 8, mayShrink: true });
  if (!found.ok) return { failure: { ...found.error, usage: failure.usage } };
  if (!found.value) return { failure };
  if ("fits" in found.value) return { failure: { ...failure, kind: "overflow" } };
  const message = `The summary leaves out a part of the conversation. ${failure.message}`;
  scope.journal.emit({ type: "concession", model: refOf(model), message });
  return { failure, omit: found.value.omit.map(({ text }) => text) };
}
