import { promiseOf } from "../../effects/effects.js";
import { Aborted } from "../../effects/interruptions.js";
import type { Task } from "../../effects/task.js";
import { check } from "../../ports/check.js";
import {
  err,
  isToolError,
  type Json,
  messageOf,
  ok,
  type Recovery,
  type StepContext,
  type StepOptions,
  ToolError,
} from "../../ports/index.js";
import type { Progress } from "../../session/facts.js";
import { type CallHistory, stepKey } from "../../state/call-history.js";
import { approvalOf } from "../../state/status.js";
import { optionalJson } from "../../values/input.js";
import { digest } from "../../values/json.js";
import { type CallFacts, decide } from "./decide.js";
import { askRecover, identityOf, type PreparedCall } from "./prepared.js";
import type { ToolScope } from "./scope.js";

/** A step, as a tool asks for it. */
export interface StepRequest extends StepOptions {
  name: string;
  work(step: StepContext): unknown;
}

/** Thrown when a step's effect is unknown. The call stops there. */
export class UncertainStep {
  constructor(readonly message: string) {}
}

/** Gives a step's result, stored or new. `decide` says whether it may start, as it does for a call. */
export async function takeStep(
  scope: ToolScope,
  prepared: PreparedCall,
  history: CallHistory,
  task: Task,
  step: StepRequest,
) {
  const { journal, effects } = scope;
  const { callId, toolName, args, idempotencyKey } = identityOf(prepared);
  const { name } = step;
  const key = stepKey(name);
  const title = `The step ${JSON.stringify(name)}`;
  const readOnly = prepared.ready.tool.readOnly ? true : undefined;
  const replay = readOnly ? "safe" : (step.replay ?? "never");
  const action = { type: "tool_call", lane: journal.lane, callId, toolName, args, readOnly, step: name } as const;
  const context = task.withSignal<StepContext>({ idempotencyKey: `${idempotencyKey}-${digest(name)}` });

  /** The result goes through JSON the first time too, so that the tool sees the same each time. */
  function finish(value: unknown): Json | undefined {
    let result: Json | undefined;
    try {
      check(typeof value !== "function" && typeof value !== "symbol", `It is a ${typeof value}.`);
      result = optionalJson(value);
    } catch (problem) {
      throw new UncertainStep(`${title} ran, but its result cannot be stored. ${messageOf(problem)}`);
    }
    if (!task.over) history.set(key, { callId, status: "done", replay, result });
    return optionalJson(result);
  }

  const stored = history.get(key);
  const isOwn = stored?.callId === callId;
  // A repeat tries again the step that made the first call fail.
  if (stored?.status === "failed" && (isOwn || stored.isHandled)) throw new ToolError(String(stored.result));
  const cutOff = stored?.status === "started" ? stored : undefined;
  const starts = (isOwn && cutOff?.starts) || 0;
  const isApprovedRepeat = !isOwn && approvalOf(prepared.call)?.repeats !== undefined;
  const facts: CallFacts = {
    args,
    approval: isApprovedRepeat ? { args, repeats: cutOff?.callId } : undefined,
    started:
      cutOff && !isApprovedRepeat
        ? { effectiveArgs: args, replay: cutOff.replay ?? "never", count: starts }
        : undefined,
    isReplaySafe: replay === "safe",
    maxStarts: scope.options.retry.maxAttempts,
    hasSucceeded: stored?.status === "done",
    earlierCallId: cutOff?.callId,
    needsApproval: false,
  };
  let recovery: Recovery | undefined;
  if (decide(facts).type === "look_up") {
    recovery = step.recover && (await askRecover(scope, action, () => step.recover?.(context)));
    facts.earlierStatus = recovery?.status ?? "unknown";
  }
  const { type } = decide(facts);
  if (type === "reuse") return recovery?.status === "done" ? finish(recovery.result) : optionalJson(stored?.result);
  if (type !== "start" || task.over) throw new UncertainStep(`${title} was interrupted.`);

  effects.assertActive();
  history.markFailuresHandled();
  const intent: Progress = { callId, status: "started", replay, starts: starts + 1 };
  history.set(key, intent);
  const outcome = await effects
    .perform(action, "signal", (_, injection) =>
      injection ? ok(injection.result) : promiseOf(step.work, context).then(ok, err),
    )
    .catch((stop) => {
      if (stop instanceof Aborted && !stop.started && !task.over) history.set(key, stored ?? null);
      throw stop;
    });
  if (outcome.ok) return finish(outcome.value);

  const message = messageOf(outcome.error);
  // A refusal of this start says nothing about an earlier one.
  const hadNoEffect = isToolError(outcome.error) && (!cutOff || recovery?.status === "not_run");
  if (!hadNoEffect && replay === "never") throw new UncertainStep(`${title} failed. ${message}`);
  if (journal.state.operation?.aborting && !hadNoEffect) throw new Aborted(true);
  if (!task.over) history.set(key, { ...intent, status: "failed", result: message });
  throw new ToolError(message);
}
