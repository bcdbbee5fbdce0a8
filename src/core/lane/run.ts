import { clone } from "../json.js";
import type { UserMessage } from "../ports/index.js";
import type { Intent, Outcome } from "../session/records.js";
import { assistantStep } from "./assistant-step.js";
import { redeem } from "./deferred.js";
import type { Drive } from "./drive.js";
import { takeOutput } from "./output.js";
import { addMessages, applyWrites, consume } from "./queues.js";
import { runToolBatch } from "./tool-batch.js";

/** How an operation ends. */
export type Ending = Pick<Outcome, "status" | "output">;

/**
 * Makes a run's next move, which follows from its state alone. That is why resuming is no more than calling this
 * again. Returns the ending once there is no move left.
 */
export async function advanceRun(drive: Drive, intent: Intent & { kind: "run" }): Promise<Ending | undefined> {
  const { op, journal } = drive;
  if (op.calls.length > 0) return void (await runToolBatch(drive));
  if (op.deferred) return void (await redeem(drive, op.deferred.model, op.deferred.handle));
  if (await judgeTurn(drive)) return undefined;

  applyWrites(journal);
  consume(journal, "steer");
  if (!op.owed || op.failure) consume(journal, "followUp");
  if (op.failure) return { status: "failed" };
  if (op.owed) return void (await assistantStep(drive));

  const answer = intent.outputSchema ? await takeOutput(drive, intent.outputSchema) : {};
  if (!answer) return undefined;
  const { result } = await drive.hook("before_run_end", { text: op.lastReply?.text ?? "", turns: op.turns });
  if (result.followUp) return void addMessages(journal, result.followUp as UserMessage[]);
  return { status: "completed", ...answer };
}

/** Asks `shouldStopAfterTurn` once about a turn whose calls were just answered. Returns whether it asked. */
async function judgeTurn(drive: Drive): Promise<boolean> {
  const { op, journal } = drive;
  const { shouldStopAfterTurn } = drive.runtime.options;
  const { messages } = journal.context;
  if (!shouldStopAfterTurn || drive.judgedTurn === op.turns) return false;
  drive.judgedTurn = op.turns;
  if (!op.owed || op.step || op.failure || messages.at(-1)?.role !== "toolResult") return false;

  const last = clone(messages.slice(messages.findLastIndex((message) => message.role === "assistant")));
  const turn = { lane: journal.lane, runId: op.runId, turn: op.turns, messages: last };
  if (await drive.consult("shouldStopAfterTurn", () => shouldStopAfterTurn(turn)))
    journal.record({ type: "stop_requested" });
  return true;
}
