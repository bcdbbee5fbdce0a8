import { estimateText } from "../../compaction/estimate.js";
import { GaveUp, Suspended } from "../../effects/interruptions.js";
import { check } from "../../ports/check.js";
import {
  AgentHarnessError,
  type BelayError,
  BranchSummaryError,
  CompactionError,
  err,
  type Model,
  type ModelDelta,
  type ModelFailure,
  type ModelReply,
  type ModelRequest,
  messageOf,
  ok,
  type Result,
} from "../../ports/index.js";
import { errorInfo, type Remedy, type StepKind } from "../../session/records.js";
import { refOf } from "../../setup/models.js";
import { attemptsAt } from "../../state/reduce.js";
import { type ReplyInput, toReply, toUsage } from "../../values/reply.js";
import { callModel } from "./call-model.js";
import { type Failure, planRetry } from "./retry.js";
import type { ModelScope } from "./scope.js";

// A step asks a model for one thing. Each attempt is stored before it is made, so the count survives a crash.

/** The error with which a step of this kind fails. */
function stepError(step: StepKind, code: AgentHarnessError["code"], message: string): BelayError {
  if (step === "assistant") return new AgentHarnessError(code, message);
  const text = `The summary could not be written, and the conversation is unchanged. ${message}`;
  return new (step === "compaction" ? CompactionError : BranchSummaryError)("summary_failed", text);
}

/** Waits out the last failure and stores the intent to try again. */
export async function beginAttempt(scope: ModelScope, step: StepKind, model: Model): Promise<number> {
  const { journal, effects, meter, options } = scope;
  const { op } = journal;
  const used = attemptsAt(op, step);
  if (used >= options.retry.maxAttempts) {
    throw new GaveUp(stepError(step, "attempts_exhausted", `The request was interrupted or failed ${used} times.`));
  }
  const { outage } = op;
  if (outage && options.now() < outage.wakeAt) {
    throw new Suspended({ reason: "outage", wakeAt: outage.wakeAt, error: outage.error });
  }
  await meter.check(model);
  const wait = op.step?.retryAt ? op.step.retryAt - Date.now() : undefined;
  if (wait !== undefined) await effects.sleep(Math.max(0, Math.min(wait, options.retry.maxDelayMs)));
  effects.assertActive();
  journal.record({ type: "step_attempt", step, attempt: used + 1, resultEntryId: journal.log.newId() });
  return used + 1;
}

/** Makes a request. */
export function generate(
  scope: ModelScope,
  model: Model,
  request: ModelRequest,
  onDelta?: (delta: ModelDelta) => void,
) {
  const { effects, journal, options } = scope;
  const action = { type: "provider_request", lane: journal.lane, model: refOf(model), request } as const;
  return effects.perform(action, "abandon", async (task, injection): Promise<Result<ReplyInput, ModelFailure>> => {
    if (injection) return ok(injection.result as ReplyInput);
    return callModel(task, options.retry.idleTimeoutMs, (ctx) => model.generate(request, ctx), onDelta);
  });
}

/** What a model answered, checked, and as `after_response` leaves it. */
export async function receive(
  { meter, hooks }: Pick<ModelScope, "meter" | "hooks">,
  step: StepKind,
  model: Model,
  answer: Result<ReplyInput, ModelFailure>,
  promptTokens: number,
): Promise<Result<ModelReply, ModelFailure>> {
  let reply: ModelReply;
  try {
    if (answer?.ok === false) return err({ ...answer.error, usage: toUsage(answer.error.usage) });
    check(answer?.ok, "A model must return ok(reply) or err(failure).");
    reply = toReply(answer.value);
  } catch (problem) {
    return err({ kind: "fatal", message: `The model's answer is malformed. ${messageOf(problem)}` });
  }
  // A server that reports no usage must not slip past a budget.
  if (!reply.usage && meter.countsTokens) {
    reply.usage = toUsage({ input: promptTokens, output: estimateText(JSON.stringify(reply.content)) });
  }
  if (!hooks.has("after_response")) return ok(reply);
  const { event } = await hooks.run("after_response", { ...reply, step, model: refOf(model) }, "finish");
  return ok({ ...reply, content: event.content });
}

/** Whether a request was refused for its size, in tokens or in bytes. */
export const isTooBig = ({ kind }: Failure) => kind === "overflow" || kind === "too_large";

/** Stores a failed attempt with what follows from it: by default another, if that can help and any are left. */
export function recordFailure(
  { journal, meter, options }: Pick<ModelScope, "journal" | "meter" | "options">,
  step: StepKind,
  model: Model,
  failure: Failure,
  given?: Remedy,
): void {
  const { op } = journal;
  const attempt = attemptsAt(op, step);
  const mayPass = !given && (failure.kind === "transient" || failure.kind === "unusable");
  const plan = mayPass ? planRetry(failure, attempt, op.outage, options.retry, options.now()) : undefined;
  const remedy = given ?? plan?.remedy ?? { remedy: "give_up" };
  const message = [failure.message, plan?.note].filter(Boolean).join(" ");
  const error = errorInfo(stepError(step, isTooBig(failure) ? "context_overflow" : "provider_failed", message));
  journal.record({ type: "step_failed", error, usage: failure.usage, ...remedy });
  meter.spend(step, model, failure.usage, 0);
  if (remedy.remedy !== "give_up") journal.emit({ type: "retry", step, attempt, delayMs: plan?.delayMs ?? 0, error });
}
