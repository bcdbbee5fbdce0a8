import {
  err,
  type Model,
  type ModelContext,
  type ModelFailure,
  type ModelInfo,
  type ModelRef,
  type ModelReply,
  type ModelRequest,
  ok,
  textOf,
  type Usage,
} from "../core/ports/index.js";
import type { ReplyInput } from "../core/values/reply.js";

/** A string, `{ text, toolCalls }`, a whole reply, or `{ failure }` for an attempt that fails. */
export type ScriptedReply =
  | ReplyInput
  | (Exclude<ReplyInput, string> & { usage?: Partial<Usage>; stopReason?: ModelReply["stopReason"] })
  | { failure: ModelFailure };

/** Decides on a reply. It is asked for summaries too: see `request.step`. */
export type Script = (request: ModelRequest, ctx: ModelContext) => ScriptedReply | Promise<ScriptedReply>;

const SUMMARY = /Scripted summary of (\d+) replies/;

/** Takes replies from a list. The place is the number of replies so far, which its summaries keep count of. */
function fromList(replies: readonly ScriptedReply[]): Script {
  return ({ step, messages }) => {
    const first = textOf(messages[0]?.content ?? []);
    const summarised = Number(SUMMARY.exec(first)?.[1] ?? 0);
    if (step !== "assistant") {
      const count = first.match(/^\[assistant\]\n(?!\(I was stopped)/gm)?.length ?? 0;
      return `Scripted summary of ${summarised + count} replies`;
    }
    const given = messages.filter((message) => message.role === "assistant" && message.stopReason !== "aborted");
    const place = summarised + given.length;
    const message = `The script has ${replies.length} replies, and reply ${place + 1} was asked for.`;
    return replies[place] ?? { failure: { kind: "fatal", message } };
  };
}

/**
 * A model that follows a script. With a list it finds its place from the conversation, so it works across a restart.
 * A deferred request is answered the first time that it is checked on.
 */
export function scriptedModel(
  replies: readonly ScriptedReply[] | Script,
  info: Partial<ModelRef> & ModelInfo = {},
): Model {
  const script = typeof replies === "function" ? replies : fromList(replies);
  const generate: Model["generate"] = async (request, ctx) => {
    let hasStreamed = false;
    const update: ModelContext["update"] = (delta) => {
      hasStreamed ||= delta?.type === "text_delta";
      ctx.update(delta);
    };
    const reply = await script(request, Object.assign(Object.create(ctx), { update }));
    if (typeof reply === "object" && "failure" in reply) return err(reply.failure);
    const text = typeof reply === "string" ? reply : "content" in reply ? textOf(reply.content) : reply.text;
    if (text && !hasStreamed) ctx.update({ type: "text_delta", delta: text });
    // The harness takes a reply in short as well as in full.
    return ok(reply as ModelReply);
  };
  return {
    provider: "scripted",
    id: "scripted",
    ...info,
    generate,
    deferred: {
      submit: async (request) => ok(JSON.stringify(request)),
      async poll(handle, ctx) {
        const result = await generate(JSON.parse(handle as string), ctx);
        return ok(result.ok ? { status: "done", reply: result.value } : { status: "failed", failure: result.error });
      },
      cancel: async () => ok(),
    },
  };
}
