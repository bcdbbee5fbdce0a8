import { compact } from "../compaction/compact.js";
import { outcomeKey } from "../session/keys.js";
import type { Outcome, Suspension } from "../session/records.js";
import { withdraw } from "./deferred.js";
import type { Drive } from "./drive.js";
import { Aborted, errorInfo, GaveUp, Suspended } from "./interruptions.js";
import { navigate } from "./navigation.js";
import { planRequest } from "./plan.js";
import { announceQueue, applyWrites, unanswered } from "./queues.js";
import { advanceRun, type Ending } from "./run.js";
import type { Operation } from "./state.js";
import { outcomeOf } from "./status.js";
import { storeInterrupted } from "./tool-result.js";

/** A compaction or navigation that has taken effect is past aborting. */
const mustAbort = (op: Operation) => op.aborting && (op.intent.kind === "run" || op.owed);

/** The loop: moves an operation on until it finishes or suspends. It rejects only if the harness halts or refuses. */
export async function operate(drive: Drive, resumed: boolean): Promise<Outcome> {
  const { op, journal } = drive;
  for (let first = true; ; first = false) {
    try {
      if (mustAbort(op)) return finish(drive, await reconcile(drive));
      if (first && resumed) await drive.hook("before_resume", { kind: op.intent.kind });
      const ending = await advance(drive);
      // Nothing is awaited between this look and the end, so input that was accepted is never dropped.
      if (ending && !mustAbort(op) && unanswered(journal).length === 0) return finish(drive, ending);
    } catch (thrown) {
      if (thrown instanceof Suspended) {
        if (op.aborting) continue;
        const { suspension } = thrown;
        if (!suspension.pending || !drive.hasNewAnswer) return suspend(drive, suspension);
        drive.hasNewAnswer = false;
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

async function advance(drive: Drive): Promise<Ending | undefined> {
  const { intent, owed, failure } = drive.op;
  if (mustAbort(drive.op)) return undefined;
  if (intent.kind === "run") return advanceRun(drive, intent);
  if (failure || !owed) return { status: failure ? "failed" : "completed" };
  if (intent.kind === "navigation") return { status: await navigate(drive, intent) };
  return { status: (await compact(drive, await planRequest(drive), "manual", intent.instructions)) ?? "completed" };
}

/** Leaves an aborted operation's conversation whole, and withdraws what it had asked of a provider. */
async function reconcile(drive: Drive): Promise<Ending> {
  const { op, journal, effects } = drive;
  await effects.commit(true);
  for (const call of [...op.calls]) await storeInterrupted(drive, call);
  if (op.deferred) await withdraw(drive, op.deferred.model, op.deferred.handle);
  if (op.intent.kind === "run" && op.owed) {
    journal.addEntry({ type: "message", message: { role: "assistant", content: [], stopReason: "aborted" } });
  }
  return { status: op.abortError ? "failed" : "aborted" };
}

function finish(drive: Drive, ending: Ending): Promise<Outcome> {
  const { op, journal } = drive;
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
    drive.runtime.events.emit(
      journal.lane,
      { type: intent.kind === "run" ? "run_end" : "navigation_end", outcome },
      runId,
    );
  }
  return leave(drive, outcome);
}

function suspend(drive: Drive, suspension: Suspension): Promise<Outcome> {
  const outcome = outcomeOf(drive.op, "suspended", suspension);
  drive.journal.record({ type: "operation_suspended", suspension });
  drive.journal.emit({ type: "run_suspend", outcome });
  return leave(drive, outcome);
}

async function leave(drive: Drive, outcome: Outcome): Promise<Outcome> {
  drive.ended = true;
  drive.journal.checkpoint();
  await drive.effects.commit(true);
  return outcome;
}
