import { check, checkFields } from "../../core/ports/check.js";
import {
  err,
  type Model,
  type ModelContext,
  type ModelDelta,
  type ModelFailure,
  type ModelInfo,
  type ModelNotice,
  messageOf,
} from "../../core/ports/index.js";

/** How to reach a `modelProxy`. */
export interface ProxyModelOptions {
  /** Sent with every request, for the proxy's `authorize`. A function is asked each time. */
  headers?: Record<string, string> | (() => Record<string, string> | Promise<Record<string, string>>);
  fetch?: typeof fetch;
}

type Answer = Awaited<ReturnType<Model["generate"]>>;
type ProxyEvent = { delta?: ModelDelta; notice?: ModelNotice; result?: Answer };

/** The model that a server lends through `modelProxy`. The server chooses the model, and keeps its key. */
export function proxyModel(url: string | URL, options: ProxyModelOptions = {}): Model {
  check(url instanceof URL || (typeof url === "string" && url !== ""), "proxyModel takes the URL of a modelProxy.");
  const { headers, fetch: send = fetch } = checkFields("proxyModel", options, ["headers", "fetch"]);
  // A query may hold a token, and the model's name is stored.
  const address = String(url).replace(/[?#].*/s, "");
  async function ask(init: RequestInit): Promise<Response> {
    const given = typeof headers === "function" ? await headers() : headers;
    return send(url, { ...init, headers: { "content-type": "application/json", ...given } });
  }
  return {
    provider: "proxy",
    id: address,
    async describe() {
      // If the proxy cannot be reached, the first request says so.
      const response = await ask({ signal: AbortSignal.timeout(10_000) }).catch(() => undefined);
      return response?.ok ? ((await response.json().catch(() => ({}))) as ModelInfo) : {};
    },
    async generate(request, ctx) {
      try {
        const response = await ask({
          method: "POST",
          body: JSON.stringify({ request, lastAttempt: ctx.lastAttempt }),
          signal: ctx.signal,
        });
        const isStream = response.ok && response.headers.get("content-type")?.startsWith("text/event-stream");
        return isStream ? await readAnswer(response, ctx) : err(await failureOf(response, address));
      } catch (thrown) {
        return err({ kind: "transient", message: `The model proxy at ${address} gave no reply: ${messageOf(thrown)}` });
      }
    },
  };
}

async function readAnswer(response: Response, ctx: ModelContext): Promise<Answer> {
  const { createParser } = await import("eventsource-parser");
  let answer: Answer | undefined;
  const parser = createParser({
    onEvent({ data }) {
      const { delta, notice, result }: ProxyEvent = JSON.parse(data);
      if (notice) ctx.notify?.(notice);
      else if (result) answer = result;
      else ctx.update(delta);
    },
  });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) parser.feed(piece.value);
  return answer ?? err({ kind: "transient", message: "The model proxy's reply broke off." });
}

async function failureOf(response: Response, address: string): Promise<ModelFailure> {
  const { status } = response;
  const body = (await response.json().catch(() => undefined)) as { error?: { message?: string } } | undefined;
  const said = body?.error?.message ?? (response.ok ? "That is not a modelProxy's answer." : "");
  const kind = status === 413 ? "too_large" : status === 408 || status === 429 || status >= 500 ? "transient" : "fatal";
  const retryAfterMs = 1000 * Number(response.headers.get("retry-after")) || undefined;
  return { kind, message: `The model proxy at ${address} answered ${status}. ${said}`.trim(), retryAfterMs };
}
