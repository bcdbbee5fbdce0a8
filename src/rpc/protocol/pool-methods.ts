import * as z from "zod";
import { optional, storagePaths, storeFields } from "./declarations.js";
import { operationFields as fields, withId } from "./lane-methods.js";
import type { Reports } from "./reports.js";
import { count, flag, Json, JsonObject, name, text, Usage } from "./shapes.js";
import { method, none, nothing, onSession } from "./table.js";

const run = () => z.object({ runId: text });
const prefix = text.describe("Only sessions whose id starts so.");
const page = () => optional({ prefix, limit: count, cursor: text.describe("From the page before.") });
const cursor = text.optional().describe("Pass it back for the next page. Without it, this page is the last.");
const state = z.enum(["running", "waiting", "idle"]);

/** What the host can ask of its pool. */
export const POOL_METHODS = {
  "pool/start": method(
    "Starts the store's pool, which resumes what is open. It asks `pool/agent` for each session that it takes up.",
    () => ({
      ...storeFields,
      storagePaths,
      ...optional({
        concurrency: count.describe("How many sessions are at work at once. Default: 10,000."),
        deferredPollMs: count.describe("How often a deferred request is checked on. Default: 60,000."),
        frozenAfterMs: count.describe("On PostgreSQL, how long it may be stopped before others take its sessions."),
      }),
    }),
    nothing,
  ),
  "pool/connect": method(
    "Connects to the pool of a PostgreSQL store, as a client that runs nothing itself.",
    () => ({ store: name.optional().describe("Default: the server's.") }),
    nothing,
  ),
  "pool/close": method(
    "Takes nothing new, waits for running tools, and ends the waits and watches. The next pool goes on with the runs.",
    () => ({ graceMs: count.optional().describe("How long running tools get. Default: 10,000.") }),
    nothing,
  ),
  "pool/submit": onSession(
    "Stores a prompt, which runs when those before it have ended. It creates the session and the lane if they are new.",
    () => ({ ...fields.prompt(), at: count.optional().describe("When to start, in Unix milliseconds.") }),
    run,
  ),
  "pool/wait": onSession(
    "Answers when a run has ended, or needs an approval, a signal or a higher budget.",
    () => ({ runId: name }),
    ({ Outcome }: Reports) => Outcome,
  ),
  "pool/current": onSession("Gives the open run or, without one, the prompt that is next.", none, () =>
    run().nullable(),
  ),
  "pool/abort": onSession(
    "Ends a run, whether it is open or waits for its turn.",
    () => ({ runId: name.optional().describe("Default: the current one, if there is one.") }),
    () => run().nullable(),
  ),
  "pool/steer": onSession("As `lane/steer`. If no run is open, the next one reads it.", fields.queue, withId),
  "pool/followUp": onSession("As `lane/followUp`. If no run is open, the next one reads it.", fields.queue, withId),
  "pool/approve": onSession("As `lane/approve`, but answers once it is stored.", fields.approve, run),
  "pool/deny": onSession("As `lane/deny`, but answers once it is stored.", fields.deny, run),
  "pool/resume": onSession("As `lane/resume`, but answers once it is stored.", fields.resume, run),
  "pool/compact": onSession("As `lane/compact`, but answers once it is stored.", fields.compact, run),
  "pool/navigateTree": onSession("As `lane/navigateTree`, but answers once it is stored.", fields.navigate, run),
  "pool/settle": onSession("As `lane/settle`.", fields.settle, nothing),
  "pool/signal": onSession("As `lane/signal`, and the run goes on by itself.", fields.signal, nothing),
  "pool/sessions": method(
    "Lists sessions, newest first. Times are in Unix milliseconds.",
    () => ({ state: state.optional(), ...page() }),
    ({ WaitReason }) => {
      const notes = optional({ wakeAt: count, reason: WaitReason, lastStatus: text, error: text });
      return z.object({
        sessions: z.array(z.object({ id: text, state, updatedAt: count, ...notes, usage: Usage })),
        cursor,
      });
    },
  ),
  "pool/pending": method("Lists what needs a person, in all sessions.", page, () => {
    const call = { sessionId: text, lane: text, callId: text, toolName: text, args: JsonObject };
    const kind = z.enum(["approval", "signal", "uncertain"]);
    const notes = optional({
      reason: text,
      name: text,
      data: Json,
      rejected: text,
      repeats: text,
      expiresAt: count,
      steps: z.array(text),
    });
    return z.object({ items: z.array(z.object({ kind, ...call, ...notes })), cursor });
  }),
  "pool/watch": method(
    "Gives a session's snapshot. Every later event of its lanes follows as `pool/event`, wherever it runs.",
    () => ({ sessionId: name }),
    ({ SessionSnapshot }: Reports) => z.object({ watchId: count, snapshot: SessionSnapshot }),
  ),
  "pool/unwatch": method("Ends a watch.", () => ({ watchId: count }), nothing),
  "pool/delete": method(
    "Ends a session's runs, and removes it with all that it had accepted. False if there was none.",
    () => ({ sessionId: name }),
    () => flag,
  ),
  "pool/prune": method(
    "Deletes the sessions that have been idle so long, and have no open, uncertain or scheduled work.",
    () => ({ idleForMs: count, prefix: prefix.optional() }),
    () => z.object({ deleted: count }),
  ),
};
