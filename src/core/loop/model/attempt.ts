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
  type ModelRef,
  type ModelReply,
  type ModelRequest,
  messageOf,
  ok,
  type Result,
  type Usage,
} from "../../ports/index.js";
import { errorInfo, type Remedy, type StepKind } from "../../session/records.js";
import { refOf } from "../../setup/models.js";
import { attemptsAt } from "../../state/reduce.js";
import { type ReplyInput, toReply, toUsage } from "../../values/reply.js";
import { callModel, type Listening } from "./call-model.js";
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
    return callModel(task, options.retry.idleTimeoutMs, (ctx) => model.generate(request, ctx), {
      ...listening(scope, request.step, model),
      onDelta,
    });
  });
}

/** Whether the attempt in flight is the last of several, so that its failure is hardly chance. */
export function isLastAttempt({ journal, options }: ModelScope, step: StepKind): boolean {
  return attemptsAt(journal.op, step) >= Math.max(2, options.retry.maxAttempts);
}

/** Takes in what a model reports beside its reply. */
export function listening(scope: ModelScope, step: StepKind, model: Model): Listening {
  const { journal, models } = scope;
  return {
    lastAttempt: isLastAttempt(scope, step),
    onNotice(notice) {
      if (notice.type === "window") models.learn(model, notice.contextWindow);
      else if (notice.type === "usage")
        recordSideUsage(scope, step, notice.model ?? model, toUsage(notice.usage) as Usage);
      else journal.emit({ type: "concession", model: refOf(model), message: String(notice.message) });
    },
  };
}

/** Stores what a request cost whose reply was not wanted. */
export function recordSideUsage({ journal, meter }: ModelScope, step: StepKind, model: ModelRef, usage: Usage): void {
  journal.record({ type: "side_usage", usage });
  meter.spend(step, model, usage, 0);
}

/** What a model answered, checked. */
export function readAnswer(
  meter: ModelScope["meter"],
  answer: Result<ReplyInput, ModelFailure>,
  promptTokens: number,
): Result<ModelReply, ModelFailure> {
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
  return ok(reply);
}

/** What a model answered, checked, and as `after_response` leaves it. */
export async function receive(
  { meter, hooks }: Pick<ModelScope, "meter" | "hooks">,
  step: StepKind,
  model: Model,
  answer: Result<ReplyInput, ModelFailure>,
  promptTokens: number,
): Promise<Result<ModelReply, ModelFailure>> {
  const read = readAnswer(meter, answer, promptTokens);
  if (!read.ok || !hooks.has("after_response")) return read;
  const reply = read.value;
  const { event } = await hooks.run("after_response", { ...reply, step, model: reply.model ?? refOf(model) }, "finish");
  return ok({ ...reply, content: event.content });
}

/** Whether a request was refused for its size, in tokens or in bytes. */
export const isTooBig = ({ kind }: Failure) => kind === "overflow" || kind === "too_large";

/** Stores a failed attempt with what follows from it: by default another, if that can help and any are left. */
export function recordFailure(
  { journal, meter, options }: Pick<ModelScope, "journal" | "meter" | "options">,
  step: StepKind,
  model: ModelRef,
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
  // A request for a summary spends a turn of the budget, whatever comes of it.
  meter.spend(step, model, failure.usage, step === "assistant" ? 0 : 1);
  if (remedy.remedy !== "give_up") journal.emit({ type: "retry", step, attempt, delayMs: plan?.delayMs ?? 0, error });
}
