import {
  type DeferredRequests,
  type DeferredStatus,
  err,
  type Json,
  type Model,
  type ModelContext,
  type ModelFailure,
  type ModelRef,
  type ModelReply,
  type ModelRequest,
  ok,
  type Result,
  type Usage,
} from "../../core/ports/index.js";
import { type CatalogueKey, type Listing, lookUp } from "./catalogue.js";
import { type Draft, finishContent } from "./draft.js";
import type { Endpoint } from "./endpoint.js";
import { BrokenReply, toFailure } from "./failure.js";
import type { Form } from "./form.js";
import { cutPrompt } from "./input-size.js";
import { Negotiator, type Rejection } from "./negotiator.js";
import { checkOptions, type ModelLimits, type RequestExtras, withExtras } from "./options.js";
import type { DeferredProtocol, Protocol, WireRequest } from "./protocol.js";
import { readRefusal } from "./refusal.js";
import { itemsOf } from "./request-body.js";
import { splitThinkTags, thinkTagFilter } from "./think-tags.js";
import { bindThinking } from "./thinking-binding.js";
import { realToolNames } from "./tool-specs.js";
import { toWire } from "./wire-request.js";

/** All that sets one model apart from another. */
interface Source {
  ref: ModelRef;
  options: ModelLimits & RequestExtras;
  endpoint: Partial<Endpoint>;
  catalogue: CatalogueKey;
  /** Called before each call of the port, since a key may have changed. */
  connect(ctx?: ModelContext): Promise<Protocol>;
}

/** What is stored for a deferred request: the job, and what its reply needs that only the request knew. */
type Handle = { id: string; toolNames: [wire: string, real: string][] };
type Send<T> = (protocol: Protocol, wire: WireRequest, draft: Draft, ctx: ModelContext) => Promise<T>;

const DESCRIBE_TIMEOUT_MS = 3000;

/** Builds the Model port on a protocol. Credentials stay in this closure, out of reach of logs and `JSON.stringify`. */
export function protocolModel(source: Source): Model & { deferred: DeferredRequests } {
  const { ref, options, endpoint } = source;
  const name = `${ref.provider}/${ref.id}`;
  checkOptions(name, options);
  const negotiator = new Negotiator();
  let listing: Promise<Listing> | undefined;
  let wasDown = false;

  async function askServer() {
    try {
      return await (await source.connect()).describe?.(AbortSignal.timeout(DESCRIBE_TIMEOUT_MS));
    } catch (thrown) {
      // Many servers have no list of models. One that was only down is asked again for the next session.
      wasDown = toFailure(thrown, name, endpoint).kind === "transient";
      return undefined;
    }
  }

  const list = () => (listing ??= lookUp(ref.id, source.catalogue, options, askServer));
  const fieldsOf = (protocol: Protocol, wire: WireRequest) => withExtras(protocol.toFields(wire), options.body);

  async function usageOf(draft: Draft, deferred: boolean): Promise<{ usage?: Usage }> {
    const { tokens, cost, searches } = draft;
    if (!tokens) return {};
    return { usage: { ...tokens, cost: cost ?? (await list()).cost?.(tokens, { deferred, searches }) ?? null } };
  }

  async function toReply(draft: Draft, toolNames: Handle["toolNames"], deferred: boolean): Promise<ModelReply> {
    const { stopReason, explanation } = draft;
    if (!stopReason) throw new BrokenReply("The reply broke off before its end.");
    const content = finishContent(draft, new Map(toolNames));
    return { content, stopReason, ...(explanation && { explanation }), ...(await usageOf(draft, deferred)) };
  }

  /** Makes one exchange with the server under a signal of its own, since SDKs leave their listeners behind. */
  async function exchange<T>(
    ctx: ModelContext,
    work: (draft: Draft, ctx: ModelContext) => Promise<T>,
  ): Promise<Result<T, Rejection>> {
    const { signal } = ctx;
    const draft: Draft = { content: [] };
    const controller = new AbortController();
    const abort = () => controller.abort();
    let streamed = false;
    const update: ModelContext["update"] = (delta) => {
      streamed ||= delta !== undefined;
      ctx.update(delta);
    };
    signal.addEventListener("abort", abort);
    try {
      signal.throwIfAborted();
      return ok(await work(draft, { signal: controller.signal, update }));
    } catch (thrown) {
      abort();
      const cause = signal.aborted ? new BrokenReply("The request was cancelled.") : thrown;
      const failure = { ...toFailure(cause, name, endpoint), ...(await usageOf(draft, false)) };
      const refusal = streamed || failure.usage ? undefined : readRefusal(cause);
      // A request that was answered in part was not refused.
      return err({
        failure: failure.kind === "refused" && !refusal ? { ...failure, kind: "fatal" } : failure,
        refusal,
      });
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  async function stream(protocol: Protocol, wire: WireRequest, draft: Draft, ctx: ModelContext): Promise<void> {
    const tags = protocol.servesOpenModels && thinkTagFilter(ctx.update);
    const update: ModelContext["update"] = (delta) => (delta && tags ? tags.push(delta) : ctx.update(delta));
    await protocol.generate(fieldsOf(protocol, wire), wire, draft, { signal: ctx.signal, update });
    if (protocol.bindsThinking?.(wire.form)) bindThinking(draft, wire);
    if (!tags) return;
    tags.flush();
    splitThinkTags(draft);
    const cut = draft.tokens && cutPrompt(wire, draft.tokens);
    if (cut) throw new BrokenReply(cut.message, cut);
  }

  /** Sends a request in a form that the server accepts. */
  async function negotiate<T>(request: ModelRequest, ctx: ModelContext, send: Send<T>, fixed?: (it: Protocol) => Form) {
    const connected = await exchange(ctx, () => source.connect(ctx));
    if (!connected.ok) return err(connected.error.failure);
    const protocol = connected.value;
    return negotiator.send(request, {
      ctx,
      toWire: (asked, form) => toWire(asked, { ...form, ...fixed?.(protocol) }, protocol, source),
      spell: (wire) => JSON.stringify([fieldsOf(protocol, wire), itemsOf(wire, protocol.toItems)]),
      send: (wire) => exchange(ctx, (draft, inner) => send(protocol, wire, draft, inner)),
      async test(wire) {
        const result = await exchange({ signal: ctx.signal, update: () => ctx.update() }, async (draft, inner) => {
          await stream(protocol, wire, draft, inner);
          return usageOf(draft, false);
        });
        const { usage } = result.ok ? result.value : result.error.failure;
        if (usage) ctx.notify?.({ type: "usage", usage });
        return result;
      },
    });
  }

  /** Makes one call about a deferred request. */
  async function onJob<T>(
    ctx: ModelContext,
    work: (jobs: DeferredProtocol, draft: Draft, signal: AbortSignal) => Promise<T>,
  ) {
    const result = await exchange(ctx, async (draft, { signal }) =>
      work(jobsOf(await source.connect(ctx)), draft, signal),
    );
    return result.ok ? result : err<ModelFailure>(result.error.failure);
  }

  return {
    ...ref,
    ...(endpoint.baseURL && { server: endpoint.baseURL.replace(/\/v1$/, "") }),
    ...(options.contextWindow && { contextWindow: options.contextWindow }),
    ...(options.price && { priced: true }),
    async describe() {
      if (wasDown) [listing, wasDown] = [undefined, false];
      const { contextWindow, cost } = await list();
      return { contextWindow, priced: cost !== undefined };
    },
    generate: (request, ctx) =>
      negotiate(request, ctx, async (protocol, wire, draft, inner) => {
        await stream(protocol, wire, draft, inner);
        return toReply(draft, realToolNames(request.tools), false);
      }),
    deferred: {
      submit: (request, ctx) =>
        negotiate(
          request,
          ctx,
          async (protocol, wire, _, { signal }): Promise<Handle> => {
            const id = await jobsOf(protocol).submit(fieldsOf(protocol, wire), wire, signal);
            return { id, toolNames: realToolNames(request.tools) };
          },
          (protocol) => protocol.deferred?.form ?? {},
        ),
      poll: (handle, ctx) =>
        onJob(ctx, async (jobs, draft, signal): Promise<DeferredStatus> => {
          const { id, toolNames } = readHandle(handle);
          const status = await jobs.poll(id, draft, signal).catch((thrown) => {
            // A stored reply that cannot be used will be no better at the next poll.
            if (thrown instanceof BrokenReply) return thrown;
            throw thrown;
          });
          if (status === "pending") return { status };
          if (status === "done") return { status, reply: await toReply(draft, toolNames, true) };
          const failure = { ...toFailure(status, name, endpoint), ...(await usageOf(draft, true)) };
          return { status: "failed", failure };
        }),
      cancel: (handle, ctx) => onJob(ctx, (jobs, _, signal) => jobs.cancel(readHandle(handle).id, signal)),
    },
  };
}

function jobsOf({ deferred }: Protocol): DeferredProtocol {
  if (!deferred) throw new Error("It takes no deferred requests.");
  return deferred;
}

function readHandle(handle: Json): Handle {
  const { id, toolNames } = Object(handle);
  if (typeof id === "string" && /^[\w-]+$/.test(id) && Array.isArray(toolNames)) return { id, toolNames };
  throw new Error("The stored handle is not one of this provider's deferred requests. Abort the run.");
}
