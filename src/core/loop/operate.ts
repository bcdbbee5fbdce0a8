import { Aborted, GaveUp, Suspended } from "../effects/interruptions.js";
import { ACKNOWLEDGEMENT } from "../effects/sync.js";
import { outcomeKey } from "../session/keys.js";
import { errorInfo, type Outcome, type Suspension } from "../session/records.js";
import { announceQueue, applyWrites, hasUnanswered } from "../state/queues.js";
import { hasAttemptInFlight } from "../state/reduce.js";
import { endsWith, type Operation } from "../state/state.js";
import { backgroundOf, outcomeOf } from "../state/status.js";
import { isAnyWaitOver } from "../state/wait.js";
import { deliverResult } from "./background.js";
import { compact } from "./model/compact.js";
import { cancelDeferred } from "./model/deferred.js";
import { planRequest } from "./model/request.js";
import { navigate } from "./navigation.js";
import { advanceRun, type Ending, type LoopScope } from "./run.js";
import { runToolBatch } from "./tools/batch.js";
import { reportUncertain } from "./tools/delegate.js";
import { storeInterrupted } from "./tools/result.js";
import { recordPassedWait } from "./tools/waits.js";

/** A compaction, a navigation or a background call that has taken effect is past aborting. */
const mustAbort = (op: Operation) => op.aborting && (op.intent.kind === "run" || op.needsReply);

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
      if (ending && !mustAbort(op) && !hasUnanswered(journal)) return finish(scope, ending);
    } catch (thrown) {
      if (thrown instanceof Suspended) {
        if (op.aborting) continue;
        const { suspension } = thrown;
        if (!isAnswered(scope, suspension)) return suspend(scope, suspension);
        scope.hasNewAnswer = false;
        recordPassedWait(journal, suspension);
      } else if (thrown instanceof GaveUp) {
        journal.record({ type: "step_failed", error: errorInfo(thrown.error), remedy: "give_up" });
      } else if (!(thrown instanceof Aborted)) {
        const isCutShort = hasAttemptInFlight(op) || op.calls.some(({ started }) => started?.count);
        if (isCutShort && scope.effects.isClosing) journal.record({ type: "step_returned" });
        throw thrown;
      }
    }
  }
}

/** Whether something that the operation is about to wait for has come already. */
function isAnswered({ hasNewAnswer, journal, tools }: LoopScope, suspension: Suspension): boolean {
  if (hasNewAnswer && journal.op.calls.length > 0) return true;
  return isAnyWaitOver(tools.root.state, suspension, tools.options.now());
}

async function advance(scope: LoopScope): Promise<Ending | undefined> {
  const { model, journal } = scope;
  const { intent, needsReply, failure } = journal.op;
  if (mustAbort(journal.op)) return undefined;
  if (intent.kind === "run") return advanceRun(scope, intent);
  if (failure || !needsReply) return { status: failure ? "failed" : "completed" };
  if (intent.kind === "call") return void (await runToolBatch(scope.tools));
  if (intent.kind === "navigation") return { status: await navigate(model, intent) };
  return { status: (await compact(model, await planRequest(model), "manual", intent.instructions)) ?? "completed" };
}

/** Leaves an aborted operation's conversation whole, and cancels what it had asked of a provider. */
async function completeAbort({ journal, effects, model, tools }: LoopScope): Promise<Ending> {
  const { op } = journal;
  await effects.commitBefore(ACKNOWLEDGEMENT);
  for (const call of [...op.calls]) await storeInterrupted(tools, call);
  // A run that is made to fail has not been called off, so its background calls go on.
  if (!op.abortError) for (const outcome of await tools.children.endBackground()) reportUncertain(tools, outcome);
  if (op.deferred) await cancelDeferred(model, op.deferred.model, op.deferred.handle);
  if (op.intent.kind === "run" && op.needsReply) {
    journal.addEntry({ type: "message", message: { role: "assistant", content: [], stopReason: "aborted" } });
  }
  return { status: op.abortError ? "failed" : "aborted" };
}

function finish(scope: LoopScope, ending: Ending): Promise<Outcome> {
  const { journal } = scope;
  const { op } = journal;
  const { intent, runId } = op;
  applyWrites(journal);
  const unconsumed = journal.state.queue.filter((item) => endsWith(op, item));
  const outcome = outcomeOf(op, ending.status, {
    ...ending,
    error: (ending.status === "failed" && (op.abortError ?? op.failure)) || undefined,
    unconsumed: unconsumed.length > 0 ? unconsumed : undefined,
    background: backgroundOf(journal.state, runId),
  });
  const digest = intent.kind === "run" ? intent.digest : undefined;
  journal.record({ type: "operation_finished", outcome, digest }, outcomeKey(journal.lane, runId));
  if (outcome.unconsumed) announceQueue(journal);
  if (intent.kind === "call") deliverResult(scope.tools.root, op, outcome);
  else if (intent.kind !== "compaction") {
    journal.emit({ type: intent.kind === "run" ? "run_end" : "navigation_end", outcome }, runId);
  }
  return leave(scope, outcome);
}

function suspend(scope: LoopScope, suspension: Suspension): Promise<Outcome> {
  const outcome = outcomeOf(scope.journal.op, "suspended", {
    ...suspension,
    background: backgroundOf(scope.journal.state, scope.journal.op.runId),
  });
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
