import { summarize } from "../compaction/summarize.js";
import { Context } from "../session/context.js";
import type { Intent, Outcome } from "../session/records.js";
import { walkBack } from "../session/tree.js";
import type { Drive } from "./drive.js";
import { planRequest } from "./plan.js";

/** Moves the lane's leaf, and brings along a summary of the branch that it leaves if one was asked for. */
export async function navigate(drive: Drive, intent: Intent & { kind: "navigation" }): Promise<Outcome["status"]> {
  const { journal, runtime } = drive;
  const { targetId } = intent;
  const fromId = journal.state.leafId;
  const { items, earlier } = await leftBehind(drive, targetId);

  const messages = items.map((item) => item.message);
  const hooked = { fromId, targetId, messages, instructions: intent.instructions };
  const { event, result } = await drive.guard("before_navigation", hooked);
  if (result.decline) return "declined";

  const wanted = result.summary !== undefined || (intent.summarize && (items.length > 0 || earlier !== undefined));
  const material = { items, earlier, instructions: event.instructions, summary: result.summary };
  const summary = wanted && (await summarize(drive, await planRequest(drive), { step: "branch_summary", ...material }));
  if (summary === undefined) return "failed";

  const context = await Context.load(runtime.log, targetId);
  drive.effects.proceed();
  journal.record({ type: "leaf_moved", leafId: targetId });
  journal.context = context;
  if (summary) journal.addEntry({ type: "branch_summary", fromId, ...summary });
  journal.emit({ type: "config_update", settings: context.settings });
  return "completed";
}

/** The part of the context that the target's branch does not share. */
async function leftBehind({ journal, runtime }: Drive, targetId: string | null) {
  const { items, compaction } = journal.context;
  const places = new Map(items.map((item, index) => [item.entry.id, index]));
  const oldest = Math.min(items[0]?.entry.seq ?? Number.POSITIVE_INFINITY, compaction?.seq ?? Number.POSITIVE_INFINITY);
  let shared = -1;
  let sharesSummary = false;
  await walkBack(runtime.log, targetId, (entry) => {
    shared = places.get(entry.id) ?? -1;
    sharesSummary ||= shared >= 0 || entry.id === compaction?.id;
    return shared < 0 && entry.seq > oldest;
  });
  return { items: items.slice(shared + 1), earlier: sharesSummary ? undefined : compaction };
}
