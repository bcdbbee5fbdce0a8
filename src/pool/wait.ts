import { setTimeout as sleep } from "node:timers/promises";
import { AgentHarnessError, SessionError, textOf } from "../core/ports/index.js";
import type { Outcome } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import { waitsForCaller } from "../core/state/wait.js";
import { onRefusal } from "./deliver.js";
import type { PoolConnection } from "./pool-connection.js";
import { hashOf } from "./postgres/inbox.js";

const LOG_POLL_MS = 500;

/** A run to wait for. `digest` is that of the prompt, if the waiter sent it. */
export interface Target {
  session: string;
  lane: string;
  runId: string;
  digest?: string;
}

/** Waits until a run has ended, or needs a person. */
export async function waitFor(connection: PoolConnection, target: Target, given?: AbortSignal): Promise<Outcome> {
  const { session, lane, runId, digest } = target;
  const signal = given ? AbortSignal.any([given, connection.closing]) : connection.closing;
  const name = `Lane ${JSON.stringify(lane)} of session ${JSON.stringify(session)}`;
  for (;;) {
    const traces = await connection.watcher.quiet(hashOf(session, lane, runId), signal);
    for (const { outcome, digest: sent } of traces) {
      // Another's misuse of the runId says nothing of the run.
      if (outcome?.error?.code !== "id_conflict") return outcome as Outcome;
      if (sent === digest) throw new AgentHarnessError("id_conflict", outcome.error.message);
    }
    const found = await connection
      .read(session, (log) => standing(log, target))
      .catch((error) => {
        if (error instanceof SessionError && error.code === "storage_failed") return "unknown" as const;
        throw error;
      });
    if (!found) throw new AgentHarnessError("invalid_argument", `${name} has no run ${JSON.stringify(runId)}.`);
    if (found !== "unknown") return found;
    await sleep(LOG_POLL_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
  }
}

/** What the log says of a run. Its outcome is looked for twice, since it may end between two reads. */
async function standing(session: Session, { lane, runId }: Target): Promise<Outcome | "unknown" | undefined> {
  const finished = await session.getOutcome(runId, lane);
  if (finished) return finished;
  const status = await session.status(lane).catch(onRefusal(["lane_not_found"], () => undefined));
  const open = status?.operation;
  if (!status || open?.runId !== runId) return session.getOutcome(runId, lane);
  if (!waitsForCaller(open)) return "unknown";

  const { reason, pending, usage, uncertain, turns } = open;
  const messages = turns > 0 ? (await session.buildContext(status.leafId)).messages : [];
  const text = textOf(messages.findLast(({ role }) => role === "assistant")?.content ?? []);
  return {
    status: "suspended",
    runId,
    text,
    usage,
    reason,
    ...(pending && { pending }),
    ...(uncertain.length > 0 && { uncertain }),
  };
}
