/**
 * A loopback server that stands in for all three providers, and refuses what they refuse.
 *
 *   const server = await providerServer([{ toolCalls: [{ name: "ls", args: {} }] }, "Done"]);
 *   getModel("anthropic", "any-id", { baseURL: server.baseURL, apiKey: server.apiKey }); // the same for the other two
 *   server.requests;     // each request for a reply, refused or not
 *   server.finishJobs(); // batches and background responses stay pending until this
 *   await server.close();
 *
 * The script is a list, used up in order, or a function of the request, which may be async.
 */
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { eventsOf, frame, messageOf, responseOf, toJsonText } from "./provider-server-replies.js";
import { findFault, type SeenMessage, seenMessages } from "./provider-server-rules.js";

export type Provider = "anthropic" | "openai" | "openai-compatible";

export interface Reply {
  /** A list is streamed one delta for each piece. */
  text?: string | string[];
  thinking?: string;
  /** `args` given as a string are sent as they are. */
  toolCalls?: { name: string; args: unknown; id?: string }[];
  /** A web search that the provider runs before the text, and the page that it finds. */
  search?: { query: string; url: string };
  /** On Responses, a message before the text, which is then the final answer. */
  commentary?: string;
  stop?: "length" | "pause" | "refusal" | "model_context_window_exceeded";
  /** The default is the request's size over four, and 10 tokens of output. `null` sends none on Chat Completions. */
  usage?: { input: number; output: number; cacheRead?: number } | null;
  /** Halfway through, destroy the socket, close it cleanly or go silent; or send everything and never close. */
  fault?: "drop" | "truncate" | "stall" | "linger";
  /** Answers with this status, and `error` as the message. */
  status?: number;
  error?: string;
  headers?: Record<string, string>;
  /** The whole body. */
  raw?: string;
}

export interface SeenRequest {
  provider: Provider;
  url: string;
  headers: IncomingHttpHeaders;
  // biome-ignore lint/suspicious/noExplicitAny: tests look into the wire format
  body: any;
  /** The conversation, in the same form for every provider and without the system prompt. */
  messages: SeenMessage[];
  system: string;
  tools: string[];
  /** Why the server refused it, if it did. */
  refused?: string;
}

export type Script = (string | Reply)[] | ((request: SeenRequest) => string | Reply | Promise<string | Reply>);

interface Options {
  /** The default is `test-key`, which Chat Completions does without unless it is given here. */
  apiKey?: string;
  /** In tokens of four bytes. */
  contextWindow?: number;
  /** The answer to a question about its models. */
  listing?: object;
}

const ROUTES: Record<string, Provider> = {
  "/v1/messages": "anthropic",
  "/v1/messages/batches": "anthropic",
  "/v1/responses": "openai",
  "/v1/chat/completions": "openai-compatible",
};

export async function providerServer(script: Script, options: Options = {}) {
  const { apiKey = "test-key", contextWindow = Number.POSITIVE_INFINITY } = options;
  const requests: SeenRequest[] = [];
  const jobs: { request: SeenRequest; reply: Reply; status: "pending" | "done" | "cancelled" }[] = [];
  let used = 0;

  async function answer(req: IncomingMessage, res: ServerResponse) {
    const raw = await text(req);
    const { url = "", headers } = req;
    const path = url.replace(/\?.*/, "");
    const provider = ROUTES[path];
    const key = headers["x-api-key"] ?? headers.authorization?.replace("Bearer ", "");
    const wrongKey = key !== apiKey && (provider !== "openai-compatible" || options.apiKey);
    if (path.startsWith("/v1/models"))
      return options.listing ? json(res, 200, options.listing) : fail(res, 404, "None");
    if (!provider) return wrongKey && path.includes("job_") ? fail(res, 401, "Invalid key") : answerJob(path, res);

    const batch = path.endsWith("batches");
    const body = batch ? JSON.parse(raw).requests[0].params : JSON.parse(raw);
    const request: SeenRequest = { provider, url, headers, body, ...seenMessages(provider, body) };
    requests.push(request);
    const input = Math.ceil(raw.length / 4);
    if (wrongKey) request.refused = `Incorrect API key provided: ${key}`;
    else request.refused = input > contextWindow ? overflow(provider, input, contextWindow) : findFault(request, raw);
    if (request.refused) return fail(res, wrongKey ? 401 : 400, request.refused);

    const next = typeof script === "function" ? await script(request) : script[used++];
    if (next === undefined) return fail(res, 400, "The script has no more replies");
    const reply: Reply = { usage: { input, output: 10 }, ...(typeof next === "string" ? { text: next } : next) };
    if (batch || body.background) {
      jobs.push({ request, reply, status: "pending" });
      return json(res, 200, { id: `job_${jobs.length - 1}`, status: "queued", processing_status: "in_progress" });
    }
    if (reply.status && reply.raw === undefined) return fail(res, reply.status, reply.error ?? "Failed", reply.headers);

    res.writeHead(reply.status ?? 200, { "content-type": "text/event-stream", ...reply.headers });
    const frames = reply.raw !== undefined ? [reply.raw] : eventsOf(request, reply).map((it) => frame(provider, it));
    const whole = !reply.fault || reply.fault === "linger" || reply.raw !== undefined;
    const sent = (whole ? frames : frames.slice(0, Math.max(1, Math.floor(frames.length / 2) - 1))).join("");
    if (!reply.fault || reply.fault === "truncate") res.end(sent);
    else res.write(sent, () => reply.fault === "drop" && res.destroy());
  }

  function answerJob(path: string, res: ServerResponse) {
    const [, index, action] = /^\/v1\/(?:messages\/batches|responses)\/job_(\d+)\/?(cancel|results)?$/.exec(path) ?? [];
    const job = jobs[Number(index)];
    if (!job) return fail(res, 404, "Not found");
    if (action === "cancel" && job.status === "pending") job.status = "cancelled";
    const { request, reply, status } = job;
    const id = `job_${index}`;
    const error = { type: "api_error", code: reply.status === 400 ? "invalid_prompt" : "failed", message: reply.error };
    if (request.provider === "openai") {
      if (status !== "done") return json(res, 200, { id, status: status === "pending" ? "queued" : status });
      return json(res, 200, reply.status ? { id, status: "failed", error } : responseOf(request, reply));
    }
    if (action !== "results") {
      return json(res, 200, { id, processing_status: status === "pending" ? "in_progress" : "ended" });
    }
    const result = reply.status
      ? { type: "errored", error: { type: "error", error } }
      : { type: "succeeded", message: messageOf(request, reply) };
    json(res, 200, { custom_id: "reply", result: status === "done" ? result : { type: "canceled" } });
  }

  const server = createServer((req, res) => {
    answer(req, res).catch((error) => fail(res, 400, `The test server failed: ${error.stack}`));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    apiKey,
    requests,
    jobs,
    finishJobs() {
      for (const job of jobs) if (job.status === "pending") job.status = "done";
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

export type ProviderServer = Awaited<ReturnType<typeof providerServer>>;

function overflow(provider: Provider, tokens: number, window: number) {
  if (provider === "anthropic") return `prompt is too long: ${tokens} tokens > ${window} maximum`;
  if (provider === "openai") return "Your input exceeds the context window of this model.";
  return `This model's maximum context length is ${window} tokens. However, your messages have ${tokens} tokens.`;
}

function json(res: ServerResponse, status: number, body: unknown, headers = {}) {
  res.writeHead(status, { "content-type": "application/json", ...headers }).end(`${toJsonText(body)}\n`);
}

function fail(res: ServerResponse, status: number, message: string, headers = {}) {
  const type = status < 500 ? "invalid_request_error" : "api_error";
  json(res, status, { type: "error", error: { type, message } }, headers);
}
