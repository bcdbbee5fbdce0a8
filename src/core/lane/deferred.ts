import { toJson } from "../json.js";
import { refOf } from "../models.js";
import {
  AgentHarnessError,
  type DeferredRequests,
  type Json,
  type Model,
  type ModelRef,
  type ModelRequest,
  ok,
} from "../ports/index.js";
import type { ReplyInput } from "../reply.js";
import type { Drive } from "./drive.js";
import { Effects } from "./effects.js";
import { errorInfo, Suspended } from "./interruptions.js";
import { type Plan, planRequest } from "./plan.js";
import { storeReply } from "./store-reply.js";

const CANCEL_TIMEOUT_MS = 10_000;

/** A model's deferred requests, or the refusal of one that has none. */
export function deferredOf(model: Model): DeferredRequests {
  if (model.deferred) return model.deferred;
  throw new AgentHarnessError("invalid_argument", `The model ${model.provider}/${model.id} cannot defer requests.`);
}

/** Hands the request to the provider, stores its handle and suspends. */
export async function submit(drive: Drive, plan: Plan, request: ModelRequest): Promise<void> {
  const { effects, journal } = drive;
  const { model } = plan;
  const action = { type: "provider_request", lane: journal.lane, model: refOf(model), request } as const;
  // A handle that is lost is paid for all the same, so an abort or a close waits for it.
  const handle = await effects.cross(action, "finish", async (task, injection) =>
    injection ? ok(injection.result) : effects.callModel(task, (ctx) => deferredOf(model).submit(request, ctx)),
  );
  if (!handle.ok) return storeReply(drive, plan, model, handle);
  journal.record({ type: "step_deferred", model: refOf(model), handle: toJson(handle.value) });
  throw new Suspended({ reason: "deferred" });
}

/** Checks on the deferred request, and takes its reply if it has come. */
export async function redeem(drive: Drive, ref: ModelRef, handle: Json) {
  const { effects, journal } = drive;
  const model = drive.runtime.models.resolve(ref, journal.lane);
  const action = { type: "provider_request", lane: journal.lane, model: ref } as const;
  const polled = await effects.cross(action, "drop", async (task, injection) =>
    injection
      ? ok({ status: "done", reply: injection.result as ReplyInput } as const)
      : effects.callModel(task, (ctx) => deferredOf(model).poll(handle, ctx)),
  );
  if (!polled.ok) {
    const error = errorInfo(new AgentHarnessError("provider_failed", polled.error.message));
    throw new Suspended({ reason: "deferred", error });
  }
  const { value } = polled;
  if (value.status === "pending") throw new Suspended({ reason: "deferred" });
  const plan = await planRequest(drive);
  journal.emit({ type: "message_start", model: ref, attempt: drive.op.step?.attempt ?? 1 });
  await storeReply(drive, plan, model, value.status === "done" ? ok(value.reply) : { ok: false, error: value.failure });
}

/** Tells the provider that the reply is no longer wanted. A failure is reported, and does not hold up the abort. */
export async function withdraw({ runtime, journal, op, gate }: Drive, ref: ModelRef, handle: Json): Promise<void> {
  // The operation's own boundary lets nothing start after an abort.
  const effects = new Effects(runtime, journal.lane, op, gate);
  const result = await effects.wait((task) =>
    effects.callModel(
      task,
      (ctx) => deferredOf(runtime.models.resolve(ref, journal.lane)).cancel(handle, ctx),
      undefined,
      CANCEL_TIMEOUT_MS,
    ),
  );
  if (result.ok) return;
  const message = `The deferred request was not cancelled, and may be billed. ${result.error.message}`;
  journal.emit({ type: "handler_error", handler: "cancel", message });
}
