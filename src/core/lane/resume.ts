import { acknowledge } from "../effects/sync.js";
import { withParsedOutput } from "../loop/output.js";
import type { Budget, Outcome } from "../session/records.js";
import { readOutcome } from "../state/checkpoint.js";
import type { Journal } from "../state/journal.js";
import { outcomeOf } from "../state/status.js";
import type { CompiledSchema } from "../values/schema.js";
import { assertResumable } from "./ready.js";
import type { Drive, DriveOptions, LaneSlot, Screening } from "./slot.js";

/** Has a call take its turn at a lane, and waits for the outcome that it leads to or finds. */
export async function outcomeOfCall(
  slot: LaneSlot,
  call: (journal: Journal) => Promise<Drive | Screening | Outcome>,
  schema?: CompiledSchema,
): Promise<Outcome> {
  const taken = await slot.inTurn(call);
  const found = "accepted" in taken ? await taken.accepted : taken;
  const parks = "op" in found && slot.shared.options.manual && !found.isChild;
  if ("op" in found && !parks) return withParsedOutput(await found.done, schema ?? found.scope.outputSchema);
  const outcome = "op" in found ? outcomeOf(found.op, "suspended", { reason: "manual" }) : found;
  await acknowledge(slot.shared.writer);
  return withParsedOutput(outcome, schema);
}

/** Goes on with the open operation. With `runId`, one that has just finished gives its outcome. */
export async function resume(slot: LaneSlot, budget: Budget, runId?: string): Promise<Outcome> {
  const root = await slot.root();
  return outcomeOfCall(root, async (journal) => {
    const op = journal.state.operation;
    if (op && (runId ?? op.runId) === op.runId) return joinOrResume(root, journal, budget);
    const stored = runId === undefined ? undefined : await readOutcome(journal.log, root.name, runId);
    if (!stored) throw root.refusal("lane_idle", "has nothing to resume.");
    return stored.outcome;
  });
}

/** Joins the open operation's drive or, if all that it needs is here, starts one. */
export async function joinOrResume(slot: LaneSlot, journal: Journal, budget: Budget, options: DriveOptions = {}) {
  const { live } = slot;
  const { op } = journal;
  if (!live || budget.dollars !== undefined) await assertResumable(slot, journal, budget, options.child?.profile);
  slot.shared.lifetime.assertRunning();
  if (Object.keys(budget).length > 0 && !live?.scope.hasEnded) journal.record({ type: "budget_changed", budget });
  if (live) return live;
  journal.record({ type: "operation_resumed" });
  journal.checkpoint();
  if (op.intent.kind === "run") journal.emit({ type: "run_resume", parentLane: op.intent.parentLane });
  const outputSchema = slot.output?.runId === op.runId ? slot.output.schema : undefined;
  return slot.start(journal, true, { ...options, outputSchema });
}
