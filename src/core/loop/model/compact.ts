import { findCutPoint, findUnseenTurn } from "../../compaction/cut-point.js";
import { density } from "../../compaction/window.js";
import { Aborted, GaveUp, Suspended } from "../../effects/interruptions.js";
import { AgentHarnessError, CompactionError } from "../../ports/index.js";
import type { CompactionReason } from "../../session/events.js";
import type { Outcome } from "../../session/records.js";
import { nameOf } from "../../setup/models.js";
import type { Plan } from "./request.js";
import type { ModelScope } from "./scope.js";
import { summarize } from "./summarize.js";

/** Compacts if the next request needs it. Returns whether it tried, in which case the plan is out of date. */
export async function makeRoom(scope: ModelScope, plan: Plan): Promise<boolean> {
  const { journal, options } = scope;
  const { op } = journal;
  const overflowed = op.overflow === "due";
  if (!overflowed && (!options.autoCompact || plan.tokens <= plan.shares.threshold)) return false;

  const window = `the ${plan.window}-token window of ${nameOf(plan.model)}`;
  if (plan.shares.room < plan.window / 10) {
    const problem = `The system prompt and the tools take about ${plan.fixedTokens} tokens, which nearly fills ${window}.`;
    throw new GaveUp(new CompactionError("window_too_small", `${problem} Shorten them, or use a larger window.`));
  }
  const futile = !overflowed && journal.context.justCompacted;
  const status = futile ? undefined : await compact(scope, plan, overflowed ? "overflow" : "threshold");
  if (status === "completed" || status === "failed") return true;
  // The window that the overflow revealed may have shortened the results, or the output, enough.
  if (!status && op.contextWindow !== null && plan.tokens <= plan.shares.threshold) {
    return false;
  }
  if (overflowed || (!status && plan.windowIsKnown && plan.tokens >= plan.window)) {
    const problem = `The request, of about ${plan.tokens} tokens, does not fit ${window}, and compaction`;
    const cause = status ? "was declined." : "cannot make it smaller. Send less at a time.";
    throw new GaveUp(
      new AgentHarnessError(
        "context_overflow",
        [problem, cause, overflowed && op.overflowMessage].filter(Boolean).join(" "),
      ),
    );
  }
  return false;
}

/** Replaces the older part of the context with a summary. Undefined if there is no older part. */
export async function compact(scope: ModelScope, plan: Plan, reason: CompactionReason, asked?: string) {
  const { journal, hooks, effects } = scope;
  const { context } = journal;
  const { tokens, shares } = plan;
  const weight = density(context, plan.fixedTokens);
  // Asked for, or forced, it must remove something even from a context that looks small enough.
  const keep = Math.min(shares.keep / weight, reason === "threshold" ? tokens : context.estimate / 4);
  const unseen = findUnseenTurn(context.items, shares.room) ?? context.items.length;
  const cut = Math.min(unseen, findCutPoint(context.items, keep, (shares.room * 0.55) / weight));
  if (cut === 0) return undefined;

  const items = context.items.slice(0, cut);
  const firstKeptEntryId = context.items[cut]?.entry.id ?? null;
  let status: Outcome["status"] = "failed";
  journal.emit({ type: "compaction_start", reason, tokens });
  try {
    const messages = items.map((item) => item.message);
    const { event, result } = await hooks.runOrFail("before_compaction", {
      reason,
      tokens,
      messages,
      instructions: asked,
    });
    const material = { items, earlier: context.compaction, instructions: event.instructions, summary: result.summary };
    const isNeeded = reason === "threshold" || reason === "overflow";
    const summary = result.decline
      ? undefined
      : await summarize(scope, plan, { step: "compaction", isNeeded, ...material });
    if (summary) {
      const { settings } = context;
      journal.addEntry({ type: "compaction", ...summary, firstKeptEntryId, tokensBefore: tokens, settings });
    }
    status = summary ? "completed" : result.decline ? "declined" : "failed";
    return status;
  } catch (thrown) {
    if (thrown instanceof Aborted) status = "aborted";
    if (thrown instanceof Suspended || effects.ended) status = "suspended";
    throw thrown;
  } finally {
    journal.emit({ type: "compaction_end", reason, status });
  }
}
