import { AgentHarnessError, SessionError } from "../core/ports/index.js";
import type { Outcome } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import { backgroundOf, outcomeOf } from "../core/state/status.js";
import { waitsForCaller } from "../core/state/wait.js";
import { clone } from "../core/values/json.js";
import type { Mailbox } from "./backend.js";
import { nowOf } from "./clock.js";
import type { PoolConnection } from "./pool-connection.js";
import { laneState, waitingRequests } from "./reading.js";
import { type Control, conflictOf, digestOf, type Request, type Start, unstarted } from "./request.js";
import { RequestQueue } from "./request-queue.js";
import { Wakeup } from "./wakeup.js";

/** Notices bring the news. In case one is lost, the log is read after about this long, and then half as often each time. */
const FIRST_LOOK_MS = 30_000;
const LONGEST_LOOK_MS = 300_000;
const RETRY_MS = 500;

/** A run to wait for. */
export interface Target {
  session: string;
  lane: string;
  runId: string;
  /** What the waiter sent about it, so that a refusal reaches the one who must hear it. */
  sent?: Request<Start | Control>;
}

/** Hears the notices about a run. */
export class RunListener {
  readonly wakeup = new Wakeup();
  /** The run's final outcome, once a notice has brought it. */
  outcome: Outcome | undefined;
  readonly stop: () => void;

  constructor({ backend }: PoolConnection, { session, lane, runId, sent }: Target) {
    this.stop = backend.notices.listen(session, (notice) => {
      if (notice.type === "outcome") {
        if (notice.lane !== lane || notice.outcome.runId !== runId) return;
        // News of a suspension may be older than the answer to it, so that is read from the log.
        const isSure = sent === undefined || (sent.kind === "prompt" && notice.digest === digestOf(sent));
        if (isSure && notice.outcome.status !== "suspended") this.outcome = notice.outcome;
      }
      this.wakeup.signal();
    });
  }
}

/** Waits until a run has ended, or needs someone else. With a listener that is older than the run, no news is missed. */
export async function waitFor(connection: PoolConnection, target: Target, signal?: AbortSignal, early?: RunListener) {
  if (!early) connection.assertOpen();
  const listener = early ?? new RunListener(connection, target);
  const wake = () => listener.wakeup.signal();
  const forget = connection.onClose(wake);
  signal?.addEventListener("abort", wake);
  try {
    let found: Outcome | "open" | "unreachable" | undefined = early && "open";
    for (
      let delayMs = FIRST_LOOK_MS * (1 + Math.random());
      typeof found !== "object";
      delayMs = Math.min(2 * delayMs, LONGEST_LOOK_MS)
    ) {
      if (found && !signal?.aborted && !connection.isClosed)
        await listener.wakeup.wait(found === "open" ? delayMs : RETRY_MS);
      if (listener.outcome) return clone(listener.outcome);
      signal?.throwIfAborted();
      connection.assertOpen();
      found = await look(connection, target, found !== undefined || target.sent !== undefined);
    }
    return found;
  } finally {
    signal?.removeEventListener("abort", wake);
    forget();
    listener.stop();
  }
}

/** `isKnown` is whether the run has been seen, so that only a deletion can have taken it away. */
async function look(connection: PoolConnection, target: Target, isKnown: boolean) {
  const { session, lane, runId } = target;
  try {
    const found = await connection.read(session, (log, mailbox) => findRun(log, target, mailbox));
    if (found) return found;
  } catch (error) {
    if (!(error instanceof SessionError)) throw error;
    // A wait outlasts a restart of the database.
    if (error.code === "storage_failed") return "unreachable";
    if (error.code !== "session_corrupt") throw error;
    return unstarted(runId, { name: error.name, code: error.code, message: error.message });
  }
  if (isKnown) throw new SessionError("session_not_found", `Session ${JSON.stringify(session)} has been deleted.`);
  const name = `Lane ${JSON.stringify(lane)} of session ${JSON.stringify(session)}`;
  throw new AgentHarnessError("invalid_argument", `${name} has no run ${JSON.stringify(runId)}.`);
}

/** What a session says of a run. Undefined if it has never heard of it. */
export async function findRun(session: Session, target: Target, mailbox: Mailbox | undefined) {
  const { lane, runId, sent } = target;
  const requests = await waitingRequests(session, mailbox);
  const isOnItsWay = requests.some((request) => request.lane === lane && request.runId === runId);
  if (isOnItsWay) return "open";

  const queue = await RequestQueue.of(session);
  const refusal = sent && (await queue.refusalOf(sent));
  if (refusal) throw new AgentHarnessError(refusal.code as AgentHarnessError["code"], refusal.message);
  const state = await laneState(session, lane);
  const op = state?.operation;
  if (state && op?.runId === runId) {
    const mayMoveIt = requests.some(({ kind }) => kind === "settle" || kind === "signal");
    if (!op.suspension || !waitsForCaller(op.suspension) || mayMoveIt) return "open";
    if (queue.summary.dueAtOf(lane) <= nowOf(session)) return "open";
    return outcomeOf(op, "suspended", { ...op.suspension, background: backgroundOf(state, runId) });
  }
  const ending = await queue.outcomeOf(lane, runId);
  if (sent?.kind === "prompt" && (ending?.digest ?? digestOf(sent)) !== digestOf(sent)) throw conflictOf(sent);
  return ending?.outcome;
}
