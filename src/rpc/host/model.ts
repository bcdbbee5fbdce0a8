import {
  type DeferredRequests,
  type DeferredStatus,
  err,
  type ModelFailure as Failure,
  type Message,
  type Model,
  type ModelContext,
  type ModelRef,
  type ModelReply,
  type ModelRequest,
  messageOf,
  ok,
  type Result,
} from "../../core/ports/index.js";
import { dataOf } from "../errors.js";
import { ModelFailure } from "../protocol/callbacks.js";
import type { ModelChoice } from "../protocol/declarations.js";
import type { Answer, CallbackParams, Host } from "./host.js";

type ModelCall = "model/generate" | "model/submit" | "model/poll" | "model/cancel";

function failureOf(data: unknown, message: string): Failure {
  const given = Object.entries(data ?? {}).filter(([, value]) => value !== null);
  const { code, ...fields } = Object.fromEntries(given);
  return { kind: "fatal", message, ...ModelFailure.safeParse({ kind: code, ...fields }).data } as Failure;
}

/** The harness takes replies in short as well as in full. */
const asReply = (answer: Answer<"model/generate">) => answer as ModelReply;

/** The messages of a session's last request to an `incremental` model, which the host has kept. */
export class SentHistory {
  #messages: readonly Message[] = [];

  /** A request without the messages that the host has. Messages never change, so it is enough to compare identities. */
  shorten(request: ModelRequest) {
    const { messages } = request;
    let kept = 0;
    while (kept < messages.length && messages[kept] === this.#messages[kept]) kept++;
    this.#messages = messages.slice();
    return { kept, request: { ...request, messages: messages.slice(kept) } };
  }

  forget(): void {
    this.#messages = [];
  }
}

/** A model that the host runs. */
export function hostModel(
  host: Host,
  sessionId: string,
  model: ModelRef,
  choice: ModelChoice,
  sent: SentHistory,
): Model {
  function ask<Name extends ModelCall, T>(
    name: Name,
    params: Omit<CallbackParams<Name>, "sessionId" | "streamId" | "model">,
    ctx: ModelContext,
    convert: (answer: Answer<Name>) => T,
  ): Promise<Result<T, Failure>> {
    return host
      .stream(
        ({ delta }) => ctx.update(delta),
        (streamId) => host.ask(name, { sessionId, streamId, model, ...params } as never, ctx),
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
        if (answer.status === "done") return { status: "done", reply: asReply(answer.reply) };
        return { status: "failed", failure: failureOf(answer.failure, "The deferred request failed.") };
      }),
  };
  return {
    ...model,
    contextWindow: choice.contextWindow,
    priced: choice.priced,
    deferred: choice.deferrable ? deferred : undefined,
    async generate(request, ctx) {
      const reply = await ask("model/generate", choice.incremental ? sent.shorten(request) : { request }, ctx, asReply);
      // After a failure, the host may not have got the request.
      if (!reply.ok) sent.forget();
      return reply;
    },
  };
}
