import { type Cure, findCure, type Part } from "../../compaction/find-fault.js";
import {
  excessMedia,
  type MessagePart,
  messagesOf,
  type Omission,
  omissionEntry,
  partsOf,
  surplusMedia,
  tooManyIn,
} from "../../compaction/omissions.js";
import {
  err,
  type Model,
  type ModelFailure,
  type ModelReply,
  type ModelRequest,
  ok,
  type Result,
} from "../../ports/index.js";
import type { Remedy } from "../../session/records.js";
import { nameOf, refOf } from "../../setup/models.js";
import { Conversation } from "../../state/conversation.js";
import { generate, readAnswer, recordSideUsage } from "./attempt.js";
import { finalRequest, type Plan, replyRequest } from "./request.js";
import type { ModelScope } from "./scope.js";

/** An overflow of fewer tokens than this says nothing credible about the window. */
const SMALLEST_WINDOW = 2000;
const PROBE_TOKENS = 1024;

/** Ends a search with a failure that says nothing of what was sent. */
class Inconclusive {
  constructor(readonly failure: ModelFailure) {}
}

/** Whether a reply ended with nothing in it, not even thinking. Some filters answer so. */
export const isBlank = ({ content, stopReason }: ModelReply) =>
  stopReason === "stop" && content.every((block) => block.type === "text" && !block.text.trim());

/** Looks for a cure by sending parts of what was refused. Their replies are paid for, and thrown away. */
export async function probeForCure<P extends Part>(
  scope: ModelScope,
  model: Model,
  parts: readonly P[],
  requestOf: (parts: readonly P[]) => Promise<ModelRequest> | ModelRequest,
  limits: Parameters<typeof findCure>[2] & { needsContent?: boolean },
): Promise<Result<Cure<P> | undefined, ModelFailure>> {
  async function accepts(some: readonly P[]): Promise<boolean> {
    await scope.meter.check(model);
    const request = await finalRequest(scope.hooks, model, await requestOf(some));
    const probe = { ...request, maxTokens: Math.min(request.maxTokens, PROBE_TOKENS), probe: true };
    const tokens = some.reduce((sum, part) => sum + part.tokens, 0);
    const reply = readAnswer(scope.meter, await generate(scope, model, probe), Math.ceil(tokens));
    const { usage } = reply.ok ? reply.value : reply.error;
    if (usage) recordSideUsage(scope, request.step, (reply.ok && reply.value.model) || model, usage);
    if (reply.ok) return reply.value.stopReason !== "refusal" && !(limits.needsContent && isBlank(reply.value));
    if (["transient", "fatal"].includes(reply.error.kind)) throw new Inconclusive({ ...reply.error, usage: undefined });
    return false;
  }
  try {
    return ok(await findCure(parts, accepts, limits));
  } catch (thrown) {
    if (thrown instanceof Inconclusive) return err(thrown.failure);
    throw thrown;
  }
}

/** What follows from a failed request for a reply, and the failure to store, which a search may replace. */
export async function remedyFor(
  scope: ModelScope,
  plan: Plan,
  failure: ModelFailure,
  { needsContent = false } = {},
): Promise<{ failure: ModelFailure; remedy?: Remedy }> {
  const { journal, options } = scope;
  const { context, op } = journal;
  if (failure.kind === "overflow" || (failure.kind === "too_large" && context.mediaChars === 0)) {
    return { failure, remedy: shrink(scope, plan, failure.contextWindow) };
  }
  if (failure.kind !== "refused" && failure.kind !== "too_large") return { failure };

  const sources = context.sources;
  const requestOf = (some: readonly MessagePart[]) =>
    replyRequest(scope, plan, Conversation.of(messagesOf(sources, some)));
  const limits = { culprits: 3, mayShrink: op.overflow === "none", needsContent };
  const found = await probeForCure(scope, plan.model, partsOf(sources), requestOf, limits);
  if (!found.ok) return { failure: { ...found.error, usage: failure.usage } };
  const cure = found.value;
  if (!cure) return { failure };
  if ("fits" in cure) {
    const fits = Math.ceil((cure.fits ?? 0) + plan.fixedTokens);
    const remedy = shrink(scope, plan, cure.fits && fits >= SMALLEST_WINDOW ? fits : undefined);
    const message = "The request was refused, though smaller parts of it were accepted.";
    if (options.autoCompact)
      journal.emit({ type: "concession", model: refOf(plan.model), message: `${message} It is compacted.` });
    return { failure: { ...failure, kind: "overflow" }, remedy };
  }

  const omitted = [...new Map(cure.omit.map(({ group, place }) => [group, place])).values()];
  const tooMany = cure.areSurplus && { tooMany: tooManyIn(sources, omitted.length) };
  leaveOut(scope, plan.model, { model: nameOf(plan.model), reason: failure.message, omitted, ...tooMany });
  const last = sources.at(-1);
  const isPrompt = last?.message.role === "user" && !last.message.resultOf;
  const isPromptRefused =
    isPrompt && omitted.some(({ entryId, block }) => entryId === last.entry.id && block === undefined);
  return isPromptRefused ? { failure } : { failure, remedy: { remedy: "omit" } };
}

/** Compacts, once for each request, to the window that the provider stated or else to less than was sent. */
function shrink({ journal, models, options }: ModelScope, plan: Plan, window: number | undefined): Remedy | undefined {
  const stated = window && window < plan.window ? window : undefined;
  const contextWindow = stated ?? (plan.tokens >= SMALLEST_WINDOW ? Math.min(plan.tokens, plan.window) : undefined);
  if (contextWindow && (stated || !plan.windowIsKnown)) models.learn(plan.model, contextWindow);
  return options.autoCompact && journal.op.overflow === "none" ? { remedy: "compact", contextWindow } : undefined;
}

/** Leaves out the images and files that no request could hold, or no request to this model. Returns whether there were any. */
export function boundMedia(scope: ModelScope, model: Model): boolean {
  const { items, mediaChars, omissions } = scope.journal.context;
  const omitted = excessMedia(items, mediaChars);
  if (omitted.length > 0) {
    leaveOut(scope, model, { reason: "The images and files are too large together.", omitted });
    return true;
  }
  const refused = omissions.flatMap((it) => (it.tooMany && it.model === nameOf(model) ? it.tooMany : []));
  const surplus = refused.length > 0 ? surplusMedia(items, refused) : [];
  if (surplus.length > 0)
    leaveOut(scope, model, {
      model: nameOf(model),
      reason: "The server has refused as many before.",
      omitted: surplus,
    });
  return surplus.length > 0;
}

function leaveOut({ journal, effects }: ModelScope, model: Model, omission: Omission): void {
  const media = omission.omitted.filter(({ block }) => block !== undefined).length;
  const counts = [
    [omission.omitted.length - media, "message", "messages"],
    [media, "image or file", "images or files"],
  ] as const;
  const what = counts.flatMap(([count, one, many]) => (count > 0 ? `${count} ${count === 1 ? one : many}` : []));
  effects.assertActive();
  journal.addEntry(omissionEntry(omission));
  const message = `Requests now leave out ${what.join(" and ")}. ${omission.reason}`;
  journal.emit({ type: "concession", model: refOf(model), message });
}
