import { acknowledge } from "../effects/sync.js";
import { withParsedOutput } from "../loop/output.js";
import type { Budget, Outcome, QueueItem } from "../session/records.js";
import { readOutcome } from "../state/checkpoint.js";
import type { Journal } from "../state/journal.js";
import { consume } from "../state/queues.js";
import { backgroundOf, outcomeOf } from "../state/status.js";
import { dueResult, isWaitOver } from "../state/wait.js";
import type { CompiledSchema } from "../values/schema.js";
import { assertResumable, readyModel } from "./ready.js";
import { expireApprovals } from "./requests.js";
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

/**
 * Goes on with the lane's work: its background calls, and its open operation or else a run for a background result.
 * With `runId` it goes on with that operation alone, or gives the outcome that it has just had.
 */
export async function resume(slot: LaneSlot, budget: Budget, runId?: string): Promise<Outcome> {
  const root = await slot.root();
  if (runId === undefined) {
    const { calls = [], hasOwnWork } = await root.inTurn(({ state }) => {
      return { calls: backgroundOf(state), hasOwnWork: state.operation !== null || dueResult(state) !== undefined };
    });
    const resumed = calls.map(({ lane, callId }) =>
      resume(root.shared.lanes.get(lane), hasOwnWork ? {} : budget, callId),
    );
    if (!hasOwnWork && resumed.length > 0) {
      const outcomes = await Promise.all(resumed);
      return outcomes.find(({ status }) => status !== "suspended") ?? (outcomes[0] as Outcome);
    }
    // One that cannot go on here stays open, and is refused when it is resumed by itself.
    for (const outcome of resumed) outcome.catch(() => {});
  }
  return outcomeOfCall(root, async (journal) => {
    const op = journal.state.operation;
    if (op && (runId ?? op.runId) === op.runId)
      return stillWaiting(root, journal, budget) ?? joinOrResume(root, journal, budget);
    const result = runId === undefined && !root.screening && dueResult(journal.state);
    if (result) return answerResult(root, journal, result, budget);
    const stored = runId === undefined ? undefined : await readOutcome(journal.log, root.name, runId);
    if (!stored) throw root.refusal("lane_idle", "has nothing to resume.");
    return stored.outcome;
  });
}

/** The outcome of a background call whose wait is not over. A lane may have many, so looking costs no write. */
function stillWaiting(slot: LaneSlot, { op, state }: Journal, budget: Budget): Outcome | undefined {
  const { suspension } = op;
  if (op.intent.kind !== "call" || !suspension || Object.keys(budget).length > 0) return undefined;
  const now = slot.shared.options.now();
  const isOpenEnded = suspension.wakeAt === undefined && !suspension.pending && !suspension.waiting;
  const isOver = suspension.waiting?.some(({ callId }) => isWaitOver(slot.rootState ?? state, callId, now));
  const isDue = isOpenEnded || isOver || now >= (suspension.wakeAt ?? Number.POSITIVE_INFINITY);
  return isDue ? undefined : outcomeOf(op, "suspended", suspension);
}

/** Starts a run in which the model answers a background result, on the budget of the run that made the call. */
async function answerResult(slot: LaneSlot, journal: Journal, { id, context, causedBy }: QueueItem, budget: Budget) {
  const { shared } = slot;
  await readyModel(shared, journal, { ...shared.options.budget, ...budget });
  slot.open(journal, `${id}-result`, {
    kind: "run",
    digest: "",
    budget: shared.options.budget,
    context: context ?? undefined,
    causedBy,
  });
  if (Object.keys(budget).length > 0) journal.record({ type: "budget_changed", budget });
  journal.emit({ type: "run_start" });
  consume(journal, "background");
  return slot.start(journal, false);
}

/** Joins the open operation's drive or, if all that it needs is here, starts one. */
export async function joinOrResume(slot: LaneSlot, journal: Journal, budget: Budget, options: DriveOptions = {}) {
  const { live } = slot;
  const { op } = journal;
  if (!live) await expireApprovals(slot, journal);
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
