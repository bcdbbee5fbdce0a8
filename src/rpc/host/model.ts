import {
  type DeferredRequests,
  type DeferredStatus,
  err,
  type ModelFailure as Failure,
  type Model,
  type ModelContext,
  type ModelRef,
  type ModelReply,
  messageOf,
  ok,
  type Result,
} from "../../core/ports/index.js";
import { ModelFailure } from "../protocol/callbacks.js";
import type { ModelChoice } from "../protocol/declarations.js";
import type { Answer, CallbackParams, Host } from "./host.js";
import { dataOf } from "./port.js";

type ModelCall = "model/generate" | "model/submit" | "model/poll" | "model/cancel";

function failureOf(data: unknown, message: string): Failure {
  const given = Object.entries(data ?? {}).filter(([, value]) => value !== null);
  const { code, ...fields } = Object.fromEntries(given);
  return { kind: "fatal", message, ...ModelFailure.safeParse({ kind: code, ...fields }).data } as Failure;
}

function replyOf(answer: Answer<"model/generate">): ModelReply {
  if (typeof answer === "string" || !("content" in answer) || typeof answer.content !== "string")
    return answer as ModelReply;
  return { ...answer, content: [{ type: "text", text: answer.content }] } as ModelReply;
}

/** A model that the host runs. The harness takes its replies in short as well as in full. */
export function hostModel(host: Host, sessionId: string, model: ModelRef, choice: ModelChoice): Model {
  function ask<Name extends ModelCall, T>(
    name: Name,
    params: Omit<CallbackParams<Name>, "sessionId" | "streamId" | "model">,
    ctx: ModelContext,
    convert: (answer: Answer<Name>) => T,
  ): Promise<Result<T, Failure>> {
    return host
      .stream(
        ({ delta }) => ctx.update(delta),
        (streamId) => host.ask(name, { sessionId, streamId, model, ...params } as never, ctx.signal),
      )
      .then(
        (answer) => ok(convert(answer)),
        (thrown) => err(failureOf(dataOf(thrown), messageOf(thrown))),
      );
  }

  const deferred: DeferredRequests = {
    submit: (request, ctx) => ask("model/submit", { request }, ctx, (handle) => handle),
    cancel: (handle, ctx) => ask("model/cancel", { handle }, ctx, () => undefined),
    poll: (handle, ctx) =>
      ask("model/poll", { handle }, ctx, (answer): DeferredStatus => {
        if (answer.status === "pending") return answer;
        if (answer.status === "done") return { status: "done", reply: replyOf(answer.reply) };
        return { status: "failed", failure: failureOf(answer.failure, "The deferred request failed.") };
      }),
  };
  return {
    ...model,
    contextWindow: choice.contextWindow,
    priced: choice.priced,
    deferred: choice.deferrable ? deferred : undefined,
    generate: (request, ctx) => ask("model/generate", { request }, ctx, replyOf),
  };
}
