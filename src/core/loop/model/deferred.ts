import { Suspended } from "../../effects/interruptions.js";
import {
  AgentHarnessError,
  type DeferredRequests,
  type Json,
  type Model,
  type ModelContext,
  type ModelRef,
  type ModelRequest,
  ok,
} from "../../ports/index.js";
import { errorInfo } from "../../session/records.js";
import { refOf } from "../../setup/models.js";
import { toJson } from "../../values/json.js";
import type { ReplyInput } from "../../values/reply.js";
import { listening } from "./attempt.js";
import { callModel } from "./call-model.js";
import { storeReply } from "./reply.js";
import { type Plan, planRequest } from "./request.js";
import type { ModelScope } from "./scope.js";

const CANCEL_TIMEOUT_MS = 10_000;

/** A model's deferred requests, or the refusal of one that has none. */
export function deferredOf(model: Model): DeferredRequests {
  if (model.deferred) return model.deferred;
  throw new AgentHarnessError("invalid_argument", `The model ${model.provider}/${model.id} cannot defer requests.`);
}

/** Hands the request to the provider, stores its handle and suspends. */
export async function submitDeferred(scope: ModelScope, plan: Plan, request: ModelRequest): Promise<void> {
  const { effects, journal, options } = scope;
  const { model } = plan;
  const action = { type: "provider_request", lane: journal.lane, model: refOf(model), request } as const;
  // A handle that is lost is paid for all the same, so an abort or a close waits for it.
  const handle = await effects.perform(action, "finish", async (task, injection) =>
    injection
      ? ok(injection.result)
      : callModel(
          task,
          options.retry.idleTimeoutMs,
          (ctx) => deferredOf(model).submit(request, ctx),
          listening(scope, "assistant", model),
        ),
  );
  if (!handle.ok) return storeReply(scope, plan, model, handle);
  journal.record({ type: "step_deferred", model: refOf(model), handle: toJson(handle.value) });
  throw new Suspended({ reason: "deferred" });
}

/** Checks on the deferred request, and takes its reply if it has come. */
export async function pollDeferred(scope: ModelScope, ref: ModelRef, handle: Json) {
  const { effects, journal, models, options } = scope;
  const model = models.resolve(ref, journal.lane);
  const action = { type: "provider_request", lane: journal.lane, model: ref } as const;
  const polled = await effects.perform(action, "abandon", async (task, injection) =>
    injection
      ? ok({ status: "done", reply: injection.result as ReplyInput } as const)
      : callModel(task, options.retry.idleTimeoutMs, (ctx) => deferredOf(model).poll(handle, ctx)),
  );
  if (!polled.ok) {
    const error = errorInfo(new AgentHarnessError("provider_failed", polled.error.message));
    throw new Suspended({ reason: "deferred", error });
  }
  const { value } = polled;
  if (value.status === "pending") throw new Suspended({ reason: "deferred" });
  const plan = await planRequest(scope);
  journal.emit({ type: "message_start", model: ref, attempt: journal.op.step?.attempt ?? 1 });
  await storeReply(scope, plan, model, value.status === "done" ? ok(value.reply) : { ok: false, error: value.failure });
}

/** Tells the provider that the reply is no longer wanted. A failure is reported, and does not hold up the abort. */
export async function cancelDeferred({ journal, effects, models }: ModelScope, ref: ModelRef, handle: Json) {
  const cancel = (ctx: ModelContext) => deferredOf(models.resolve(ref, journal.lane)).cancel(handle, ctx);
  const result = await effects.afterAbort().wait((task) => callModel(task, CANCEL_TIMEOUT_MS, cancel));
  if (result.ok) return;
  const message = `The deferred request was not cancelled, and may be billed. ${result.error.message}`;
  journal.emit({ type: "handler_error", handler: "cancel", message });
}
