import { checkFields } from "../../core/ports/check.js";
import {
  AgentHarnessError,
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
import { type CatalogueKey, type Listing, lookUp, type Price } from "./catalogue.js";
import { allowedLevel, type Concessions, concede, lasting } from "./concessions.js";
import { toTurns, wellFormed } from "./conversation.js";
import { type Draft, finishContent } from "./draft.js";
import type { Endpoint } from "./endpoint.js";
import { BrokenReply, readRefusal, toFailure } from "./failure.js";
import { enforceableSchema } from "./output-schema.js";
import type { DeferredProtocol, Protocol, WireRequest } from "./protocol.js";
import { shortId } from "./short-id.js";
import { realToolNames, toWireTool, withoutSchema } from "./tool-specs.js";

/** What you know of a model better than the catalogue does. */
export interface ModelLimits {
  /** The size of its context, in tokens. */
  contextWindow?: number;
  /** The most tokens that one reply may have. */
  maxTokens?: number;
  /** Gives usage a cost, as a dollar budget needs. */
  price?: Price;
}

/** All that sets one model apart from another. */
interface Source {
  ref: ModelRef;
  limits: ModelLimits;
  endpoint: Partial<Endpoint>;
  catalogue: CatalogueKey;
  connect(): Promise<Protocol>;
}

/** What is stored for a deferred request: the job, and what its reply needs that only the request knew. */
type Handle = { id: string; toolNames: [wire: string, real: string][] };

/** Builds the Model port on a protocol. Credentials stay in this closure, out of reach of logs and `JSON.stringify`. */
export function protocolModel(source: Source): Model & { deferred: DeferredRequests } {
  const { ref, limits, endpoint } = source;
  const name = `${ref.provider}/${ref.id}`;
  checkLimits(name, limits);
  let loading: Promise<[Protocol, Listing]> | undefined;
  let listing: Promise<Listing> | undefined;
  let learned: Concessions = {};

  const list = () => (listing ??= lookUp(ref.id, source.catalogue, limits.price));
  const load = () => (loading ??= Promise.all([source.connect(), list()]));

  function toWire(request: ModelRequest, protocol: Protocol, made: Concessions): WireRequest {
    const { thinkingLevel, outputSchema } = request;
    const rules = made.noImages ? { ...protocol.rules, maxImageLength: 0 } : protocol.rules;
    const ceilings = [request.maxTokens, limits.maxTokens ?? protocol.maxTokens, made.maxTokens, made.room];
    return wellFormed({
      systemPrompt: /\S/.test(request.systemPrompt) ? request.systemPrompt : "",
      turns: toTurns(request.messages, rules, made.noSignatures ? undefined : ref),
      tools: request.tools.map(toWireTool).map((it) => (made.looseTools?.includes(it.name) ? withoutSchema(it) : it)),
      thinkingLevel: allowedLevel(thinkingLevel, made),
      maxTokens: Math.max(1, Math.floor(Math.min(...ceilings.filter((tokens) => tokens !== undefined)))),
      outputSchema: outputSchema && !made.noOutputSchema ? enforceableSchema(outputSchema) : undefined,
      // Session ids are any text, and no business of the provider's.
      cacheKey: shortId(request.cacheKey),
      refusedFields: made.refusedFields ?? [],
    });
  }

  /** Sends a request, and again without whatever the server says that it cannot take. */
  async function negotiate<T>(request: ModelRequest, protocol: Protocol, send: (wire: WireRequest) => Promise<T>) {
    let made = learned;
    for (let triesLeft = 8 + request.tools.length; ; triesLeft--) {
      const wire = toWire(request, protocol, made);
      try {
        const value = await send(wire);
        learned = lasting(made);
        return value;
      } catch (thrown) {
        const refusal = readRefusal(thrown);
        // Only a refusal with headers came before the stream, with nothing spent or shown.
        const concession = refusal?.headers && triesLeft > 0 && concede(refusal, wire, made);
        if (!concession) throw thrown;
        made = { ...made, ...concession };
      }
    }
  }

  async function usageOf({ tokens, cost }: Draft, deferred: boolean): Promise<{ usage?: Usage }> {
    return tokens ? { usage: { ...tokens, cost: cost ?? (await list()).cost?.(tokens, deferred) ?? null } } : {};
  }

  async function toReply(draft: Draft, toolNames: Handle["toolNames"], deferred: boolean): Promise<ModelReply> {
    const { stopReason } = draft;
    if (!stopReason) throw new BrokenReply("The reply broke off before its end.");
    return { content: finishContent(draft, new Map(toolNames)), stopReason, ...(await usageOf(draft, deferred)) };
  }

  /** Runs one call of the port under a signal of its own, since SDKs leave their listeners behind. */
  async function attempt<T>(
    { signal }: ModelContext,
    work: (protocol: Protocol, draft: Draft, signal: AbortSignal) => Promise<T>,
  ): Promise<Result<T, ModelFailure>> {
    const draft: Draft = { content: [] };
    const controller = new AbortController();
    const abort = () => controller.abort();
    signal.addEventListener("abort", abort);
    try {
      signal.throwIfAborted();
      const [protocol] = await load();
      return ok(await work(protocol, draft, controller.signal));
    } catch (thrown) {
      abort();
      const cause = signal.aborted ? new BrokenReply("The request was cancelled.") : thrown;
      return err({ ...toFailure(cause, name, endpoint), ...(await usageOf(draft, false)) });
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  return {
    ...ref,
    ...(endpoint.baseURL && { server: endpoint.baseURL.replace(/\/v1$/, "") }),
    ...(limits.contextWindow && { contextWindow: limits.contextWindow }),
    ...(limits.price && { priced: true }),
    async describe() {
      const { contextWindow, cost } = await list();
      return { contextWindow: limits.contextWindow ?? contextWindow, priced: cost !== undefined };
    },
    generate: (request, ctx) =>
      attempt(ctx, async (protocol, draft, signal) => {
        const inner: ModelContext = { signal, update: (delta) => ctx.update(delta) };
        await negotiate(request, protocol, (wire) => protocol.generate(wire, draft, inner));
        return toReply(draft, realToolNames(request.tools), false);
      }),
    deferred: {
      submit: (request, ctx) =>
        attempt(ctx, async (protocol, _, signal): Promise<Handle> => {
          const id = await negotiate(request, protocol, (wire) => jobs(protocol).submit(wire, signal));
          return { id, toolNames: realToolNames(request.tools) };
        }),
      poll: (handle, ctx) =>
        attempt(ctx, async (protocol, draft, signal): Promise<DeferredStatus> => {
          const { id, toolNames } = readHandle(handle);
          const status = await jobs(protocol)
            .poll(id, draft, signal)
            .catch((thrown) => {
              // A stored reply that cannot be used will be no better at the next poll.
              if (thrown instanceof BrokenReply) return thrown;
              throw thrown;
            });
          if (status === "pending") return { status };
          if (status === "done") return { status, reply: await toReply(draft, toolNames, true) };
          return {
            status: "failed",
            failure: { ...toFailure(status, name, endpoint), ...(await usageOf(draft, true)) },
          };
        }),
      cancel: (handle, ctx) =>
        attempt(ctx, (protocol, _, signal) => jobs(protocol).cancel(readHandle(handle).id, signal)),
    },
  };
}

function jobs({ deferred }: Protocol): DeferredProtocol {
  if (!deferred) throw new Error("It takes no deferred requests.");
  return deferred;
}

function readHandle(handle: Json): Handle {
  const { id, toolNames } = Object(handle);
  if (typeof id === "string" && /^[\w-]+$/.test(id) && Array.isArray(toolNames)) return { id, toolNames };
  throw new Error("The stored handle is not one of this provider's deferred requests. Abort the run.");
}

function checkLimits(model: string, { contextWindow, maxTokens, price }: ModelLimits): void {
  const refuse = (field: string, rule: string, value: unknown) =>
    new AgentHarnessError("invalid_argument", `The ${field} of ${model} must be ${rule}, not ${value}.`);
  for (const [field, value] of Object.entries({ contextWindow, maxTokens })) {
    if (value !== undefined && !(Number.isInteger(value) && value > 0)) {
      throw refuse(field, "a whole number above 0", value);
    }
  }
  if (!price) return;
  checkFields("A price", price, ["input", "output", "cacheRead", "cacheWrite"]);
  const { input, output, cacheRead = 0, cacheWrite = 0 } = price;
  for (const [field, value] of Object.entries({ input, output, cacheRead, cacheWrite })) {
    if (!(Number.isFinite(value) && value >= 0)) throw refuse(`${field} price`, "0 or more", value);
  }
}
