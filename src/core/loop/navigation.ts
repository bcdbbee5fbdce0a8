import type { Intent, Outcome } from "../session/records.js";
import { walkBack } from "../session/tree.js";
import { Context } from "../state/context.js";
import type { Journal } from "../state/journal.js";
import { planRequest } from "./model/request.js";
import type { ModelScope } from "./model/scope.js";
import { summarize } from "./model/summarize.js";

/** Moves the lane's leaf, and brings along a summary of the branch that it leaves if one was asked for. */
export async function navigate(scope: ModelScope, intent: Intent & { kind: "navigation" }): Promise<Outcome["status"]> {
  const { journal, hooks, effects } = scope;
  const { targetId } = intent;
  const fromId = journal.state.leafId;
  const { items, earlier } = await leftBehind(journal, targetId);

  const messages = items.map((item) => item.message);
  const hooked = { fromId, targetId, messages, instructions: intent.instructions };
  const { event, result } = await hooks.runOrFail("before_navigation", hooked);
  if (result.decline) return "declined";

  const wanted = result.summary !== undefined || (intent.summarize && (items.length > 0 || earlier !== undefined));
  const material = { items, earlier, instructions: event.instructions, summary: result.summary };
  const summary = wanted && (await summarize(scope, await planRequest(scope), { step: "branch_summary", ...material }));
  if (summary === undefined) return "failed";

  const context = await Context.load(journal.log, targetId);
  effects.assertActive();
  journal.record({ type: "leaf_moved", leafId: targetId });
  journal.context = context;
  if (summary) journal.addEntry({ type: "branch_summary", fromId, ...summary });
  journal.emit({ type: "config_update", settings: context.settings });
  return "completed";
}

/** The part of the context that the target's branch does not share. */
async function leftBehind(journal: Journal, targetId: string | null) {
  const { items, compaction } = journal.context;
  const places = new Map(items.map((item, index) => [item.entry.id, index]));
  const oldest = Math.min(items[0]?.entry.seq ?? Number.POSITIVE_INFINITY, compaction?.seq ?? Number.POSITIVE_INFINITY);
  let shared = -1;
  let sharesSummary = false;
  await walkBack(journal.log, targetId, (entry) => {
    shared = places.get(entry.id) ?? -1;
    sharesSummary ||= shared >= 0 || entry.id === compaction?.id;
    return shared < 0 && entry.seq > oldest;
  });
  return { items: items.slice(shared + 1), earlier: sharesSummary ? undefined : compaction };
}
