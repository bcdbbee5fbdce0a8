import { check } from "../../core/ports/check.js";
import {
  type DeferredRequests,
  err,
  type Json,
  type Model,
  type ModelContext,
  type ModelFailure,
  type ModelInfo,
  type ModelRef,
  ok,
  type Result,
} from "../../core/ports/index.js";

/** How long a model that was down is tried last, unless its server names a time. */
const REST_MS = 30_000;

const refOf = ({ provider, id }: ModelRef): ModelRef => ({ provider, id });
const nameOf = ({ provider, id }: ModelRef) => `${provider}/${id}`;

/**
 * A model that asks the first of `models`, and moves on to the next when one is down: overloaded, rate-limited,
 * unreachable or silent. A reply, and its usage, name the one that answered.
 */
export function fallback(models: readonly Model[]): Model {
  check(
    Array.isArray(models) && models.length > 0 && models.every((model) => typeof model?.generate === "function"),
    "fallback takes a list of models, such as fallback([claude, gpt]).",
  );
  const members: readonly Model[] = [...models];
  const downUntil = new Map<Model, number>();
  const rest = (model: Model, ms = REST_MS) => downUntil.set(model, performance.now() + ms);
  const isDown = (model: Model) => (downUntil.get(model) ?? 0) > performance.now();

  /** Asks one model. The harness ends a silent request without waiting for it, so that is noted when it happens. */
  async function ask<T>(model: Model, ctx: ModelContext, call: Call<T>) {
    let [heard, streamed] = [performance.now(), false];
    const onAbort = () => performance.now() - heard > (ctx.idleTimeoutMs ?? REST_MS) * 0.9 && rest(model);
    ctx.signal.addEventListener("abort", onAbort);
    const result = await call(model, {
      ...ctx,
      signal: ctx.signal,
      update(delta) {
        heard = performance.now();
        streamed ||= delta !== undefined;
        ctx.update(delta);
      },
      notify: (notice) => ctx.notify?.(notice.type === "usage" ? { model: refOf(model), ...notice } : notice),
    }).finally(() => ctx.signal.removeEventListener("abort", onAbort));
    return { result, streamed };
  }

  async function firstThatIsUp<T>(ctx: ModelContext, call: Call<T>): Promise<Result<T, ModelFailure>> {
    const failures: ModelFailure[] = [];
    for (const model of members.toSorted((a, b) => Number(isDown(a)) - Number(isDown(b)))) {
      const { result, streamed } = await ask(model, ctx, call);
      if (result.ok) {
        downUntil.delete(model);
        const message = `${nameOf(model)} answered. ${failures.map((it) => it.message).join(" ")}`;
        if (failures.length > 0) ctx.notify?.({ type: "concession", message });
        return result;
      }
      const { usage, ...failure } = result.error;
      if (usage) ctx.notify?.({ type: "usage", usage, model: refOf(model) });
      // A spare that cannot be used must not turn a passing outage into a failed run.
      const isBrokenSpare = failure.kind === "fatal" && members.some((it) => it !== model && isDown(it));
      if (ctx.signal.aborted || (failure.kind !== "transient" && !isBrokenSpare)) return err(failure);
      rest(model, failure.retryAfterMs);
      // Only the harness can take back what was streamed. Its next attempt begins with the next model.
      if (streamed) return err({ kind: "transient", message: failure.message });
      failures.push(failure);
    }
    const waits = failures.flatMap(({ retryAfterMs }) => retryAfterMs ?? []);
    return err({
      kind: failures.some(({ kind }) => kind === "transient") ? "transient" : "fatal",
      message: failures.map(({ message }) => message).join(" "),
      ...(waits.length === failures.length && { retryAfterMs: Math.min(...waits) }),
    });
  }

  const unusable = members.find((model) => model.unusable);
  return {
    provider: "fallback",
    id: members.map(nameOf).join(","),
    server: members.map((model) => model.server ?? "").join(","),
    ...(unusable && { unusable: `${nameOf(unusable)}: ${unusable.unusable}` }),
    describe: () => commonInfo(members),
    generate: (request, ctx) =>
      firstThatIsUp(ctx, async (model, inner) => {
        const result = await model.generate(request, inner);
        return result.ok ? ok(signed(result.value, model)) : result;
      }),
    ...(members.every((model) => model.deferred) && { deferred: deferredOf(members, firstThatIsUp) }),
  };
}

type Call<T> = (model: Model, ctx: ModelContext) => Promise<Result<T, ModelFailure>>;

/** The harness also takes a reply that is only a string. */
function signed<Reply extends object>(reply: Reply, model: Model): Reply {
  return { model: refOf(model), ...(typeof reply === "string" ? ({ text: reply } as Reply) : reply) };
}

/** What holds whichever model answers. */
async function commonInfo(members: readonly Model[]): Promise<ModelInfo> {
  const known = async (model: Model): Promise<ModelInfo> => ({ ...(await model.describe?.()), ...model });
  const infos = await Promise.all(members.map(known));
  const windows = infos.flatMap(({ contextWindow }) => contextWindow ?? []);
  return { ...(windows.length > 0 && { contextWindow: Math.min(...windows) }), priced: infos.every((it) => it.priced) };
}

/** A handle says which model took the request. */
function deferredOf(
  members: readonly Model[],
  firstThatIsUp: <T>(ctx: ModelContext, call: Call<T>) => Promise<Result<T, ModelFailure>>,
): DeferredRequests {
  const jobs = (model: Model) => model.deferred as DeferredRequests;
  const read = (stored: Json) => {
    const { index, handle } = stored as { index: number; handle: Json };
    return { model: members[index] as Model, handle };
  };
  return {
    submit: (request, ctx) =>
      firstThatIsUp(ctx, async (model, inner) => {
        const result = await jobs(model).submit(request, inner);
        return result.ok ? ok({ index: members.indexOf(model), handle: result.value }) : result;
      }),
    async poll(stored, ctx) {
      const { model, handle } = read(stored);
      const result = await jobs(model).poll(handle, ctx);
      if (!result.ok || result.value.status !== "done") return result;
      return ok({ status: "done", reply: signed(result.value.reply, model) });
    },
    cancel(stored, ctx) {
      const { model, handle } = read(stored);
      return jobs(model).cancel(handle, ctx);
    },
  };
}
