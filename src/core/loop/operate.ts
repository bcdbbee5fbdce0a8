import { Aborted, GaveUp, Suspended } from "../effects/interruptions.js";
import { ACKNOWLEDGEMENT } from "../effects/sync.js";
import { outcomeKey } from "../session/keys.js";
import { errorInfo, type Outcome, type Suspension } from "../session/records.js";
import { announceQueue, applyWrites, unanswered } from "../state/queues.js";
import type { Operation } from "../state/state.js";
import { outcomeOf } from "../state/status.js";
import { compact } from "./model/compact.js";
import { cancelDeferred } from "./model/deferred.js";
import { planRequest } from "./model/request.js";
import { navigate } from "./navigation.js";
import { advanceRun, type Ending, type LoopScope } from "./run.js";
import { storeInterrupted } from "./tools/result.js";

/** A compaction or navigation that has taken effect is past aborting. */
const mustAbort = (op: Operation) => op.aborting && (op.intent.kind === "run" || op.owed);

/** The loop: moves an operation on until it finishes or suspends. It rejects only if the harness stops, or lacks something. */
export async function operate(scope: LoopScope, resumed: boolean): Promise<Outcome> {
  const { journal, hooks } = scope;
  const { op } = journal;
  for (let first = true; ; first = false) {
    try {
      if (mustAbort(op)) return finish(scope, await completeAbort(scope));
      if (first && resumed) await hooks.run("before_resume", { kind: op.intent.kind });
      const ending = await advance(scope);
      // Nothing is awaited between this look and the end, so input that was accepted is never dropped.
      if (ending && !mustAbort(op) && unanswered(journal).length === 0) return finish(scope, ending);
    } catch (thrown) {
      if (thrown instanceof Suspended) {
        if (op.aborting) continue;
        const { suspension } = thrown;
        if (!suspension.pending || !scope.hasNewAnswer) return suspend(scope, suspension);
        scope.hasNewAnswer = false;
        // The answer came while other calls were still running, so the wait is over as it begins.
        journal.record({ type: "operation_suspended", suspension });
        journal.record({ type: "operation_resumed" });
      } else if (thrown instanceof GaveUp) {
        journal.record({ type: "step_failed", error: errorInfo(thrown.error), remedy: "give_up" });
      } else if (!(thrown instanceof Aborted)) {
        throw thrown;
      }
    }
  }
}

async function advance(scope: LoopScope): Promise<Ending | undefined> {
  const { model, journal } = scope;
  const { intent, owed, failure } = journal.op;
  if (mustAbort(journal.op)) return undefined;
  if (intent.kind === "run") return advanceRun(scope, intent);
  if (failure || !owed) return { status: failure ? "failed" : "completed" };
  if (intent.kind === "navigation") return { status: await navigate(model, intent) };
  return { status: (await compact(model, await planRequest(model), "manual", intent.instructions)) ?? "completed" };
}

/** Leaves an aborted operation's conversation whole, and cancels what it had asked of a provider. */
async function completeAbort({ journal, effects, model, tools }: LoopScope): Promise<Ending> {
  const { op } = journal;
  await effects.commitBefore(ACKNOWLEDGEMENT);
  for (const call of [...op.calls]) await storeInterrupted(tools, call);
  if (op.deferred) await cancelDeferred(model, op.deferred.model, op.deferred.handle);
  if (op.intent.kind === "run" && op.owed) {
    journal.addEntry({ type: "message", message: { role: "assistant", content: [], stopReason: "aborted" } });
  }
  return { status: op.abortError ? "failed" : "aborted" };
}

function finish(scope: LoopScope, ending: Ending): Promise<Outcome> {
  const { journal } = scope;
  const { op } = journal;
  const { intent, runId } = op;
  applyWrites(journal);
  const unconsumed = unanswered(journal);
  const outcome = outcomeOf(op, ending.status, {
    ...ending,
    error: (ending.status === "failed" && (op.abortError ?? op.failure)) || undefined,
    unconsumed: unconsumed.length > 0 ? unconsumed : undefined,
  });
  const digest = intent.kind === "run" ? intent.digest : undefined;
  journal.record({ type: "operation_finished", outcome, digest }, outcomeKey(journal.lane, runId));
  if (outcome.unconsumed) announceQueue(journal);
  if (intent.kind !== "compaction") {
    journal.emit({ type: intent.kind === "run" ? "run_end" : "navigation_end", outcome }, runId);
  }
  return leave(scope, outcome);
}

function suspend(scope: LoopScope, suspension: Suspension): Promise<Outcome> {
  const outcome = outcomeOf(scope.journal.op, "suspended", suspension);
  scope.journal.record({ type: "operation_suspended", suspension });
  scope.journal.emit({ type: "run_suspend", outcome });
  return leave(scope, outcome);
}

async function leave(scope: LoopScope, outcome: Outcome): Promise<Outcome> {
  scope.hasEnded = true;
  scope.journal.checkpoint();
  await scope.effects.commitBefore(ACKNOWLEDGEMENT);
  return outcome;
}
