import type { Effects } from "../effects/effects.js";
import type { HookCalls } from "../effects/hook-calls.js";
import type { UserMessage } from "../ports/index.js";
import type { Intent, Outcome } from "../session/records.js";
import type { LaneOptions } from "../setup/options.js";
import type { Journal } from "../state/journal.js";
import { addMessages, applyWrites, consume } from "../state/queues.js";
import { clone } from "../values/json.js";
import { type CompiledSchema, compileSchema } from "../values/schema.js";
import { assistantStep } from "./model/assistant-step.js";
import { pollDeferred } from "./model/deferred.js";
import type { ModelScope } from "./model/scope.js";
import { takeOutput } from "./output.js";
import { runToolBatch } from "./tools/batch.js";
import type { ToolScope } from "./tools/scope.js";

/** How an operation ends. */
export type Ending = Pick<Outcome, "status" | "output">;

/** What the loop works with, for one operation in one process. */
export interface LoopScope {
  journal: Journal;
  effects: Effects;
  hooks: HookCalls;
  model: ModelScope;
  tools: ToolScope;
  shouldStopAfterTurn: LaneOptions["shouldStopAfterTurn"];
  /** The caller's own, which can say more than the JSON Schema that is stored. */
  outputSchema: CompiledSchema | undefined;
  /** The last turn that `shouldStopAfterTurn` was asked about. */
  judgedTurn: number;
  /** Set from outside when a call, here or in a subagent, gets an answer that the loop may not have seen. */
  hasNewAnswer: boolean;
  /** Set once the outcome is written, which is a little before it is stored. */
  hasEnded: boolean;
}

/**
 * Makes a run's next move, which follows from its state alone. That is why resuming is no more than calling this
 * again. Returns the ending once there is no move left.
 */
export async function advanceRun(scope: LoopScope, intent: Intent & { kind: "run" }): Promise<Ending | undefined> {
  const { journal, effects, hooks } = scope;
  const { op } = journal;
  if (op.calls.length > 0) return void (await runToolBatch(scope.tools));
  if (op.deferred) return void (await pollDeferred(scope.model, op.deferred.model, op.deferred.handle));
  if (await judgeTurn(scope)) return undefined;

  applyWrites(journal);
  consume(journal, "background");
  consume(journal, "steer");
  if (!op.needsReply || op.failure) consume(journal, "followUp");
  if (op.failure) return { status: "failed" };
  if (op.needsReply) return void (await assistantStep(scope.model));

  const schema = intent.outputSchema && (scope.outputSchema ?? compileSchema(intent.outputSchema, "outputSchema"));
  const answer = schema ? await takeOutput(journal, effects, schema) : {};
  if (!answer) return undefined;
  const { result } = await hooks.run("before_run_end", { text: op.lastReply?.text ?? "", turns: op.turns });
  if (result.followUp) return void addMessages(journal, result.followUp as UserMessage[]);
  return { status: "completed", ...answer };
}

/** Asks `shouldStopAfterTurn` once about a turn whose calls were just answered. Returns whether it asked. */
async function judgeTurn(scope: LoopScope): Promise<boolean> {
  const { journal, hooks, shouldStopAfterTurn } = scope;
  const { op, context } = journal;
  const { messages } = context;
  if (!shouldStopAfterTurn || scope.judgedTurn === op.turns) return false;
  scope.judgedTurn = op.turns;
  if (!op.needsReply || op.step || op.failure || messages.at(-1)?.role !== "toolResult") return false;

  const last = clone(messages.slice(messages.findLastIndex((message) => message.role === "assistant")));
  const turn = { lane: journal.lane, runId: op.runId, turn: op.turns, messages: last };
  if (await hooks.callOption("shouldStopAfterTurn", () => shouldStopAfterTurn(turn)))
    journal.record({ type: "stop_requested" });
  return true;
}
