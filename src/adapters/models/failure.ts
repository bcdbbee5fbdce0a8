import type { ModelFailure } from "../../core/ports/index.js";
import type { Endpoint } from "./endpoint.js";

/** A provider's refusal, from a status line or from inside a stream. The SDKs' errors have the same fields. */
export class ProviderError extends Error {
  readonly status?: number;
  readonly headers?: Headers;
  /** The body, in whatever shape the server gave it. */
  readonly error: unknown;

  constructor(body: unknown, status?: number, headers?: Headers) {
    super("The provider reported an error");
    this.error = body;
    this.status = status;
    this.headers = headers;
  }
}

/** A reply that broke off or cannot be used. Another attempt may do better. */
export class BrokenReply extends Error {}

/** What a server said when it refused. */
export interface Refusal {
  status: number | undefined;
  message: string;
  /** The message with the body's codes and other fields, to match wordings against. */
  details: string;
  headers?: Headers;
}

const OVERFLOW = new RegExp(
  [
    "(prompt|input) (is )?too long",
    "exceeds? (the )?(model's )?(available |maximum )?context (window|size|limit|length)",
    "context_(length|window)_exceeded|exceed_context_size|context size has been exceeded",
    "input token count.{0,40} exceeds the maximum",
    "maximum (prompt|context) length",
    "reduce the length of the messages",
    "greater than the context length",
    "exceeded (max context length|model token limit)",
  ].join("|"),
  "i",
);
const WINDOW = [
  /tokens > (\d+) maximum/,
  /context limit: \d+ \+ \d+ > (\d+)/,
  /(\d+) maximum context length/,
  /(?:context (?:length|size|window)|prompt length|tokens allowed|(?:token|configured) limit)(?: is| of)?(?: only)?[ :(]+(\d+)/i,
  /n_ctx\W+(\d+)/,
];
const QUOTA = /insufficient.(quota|credits|balance)|spend_limit_reached|billing_(error|hard_limit)|credit balance/i;
const BAD_IMAGE = /(process|invalid|unsupported|too many).{0,20}image|image.{0,60}(exceed|too large)|too much media/i;
/** The status that an error inside a stream would have had. */
const STATUS_BY_CODE: [RegExp, number][] = [
  [/authentication_error|invalid_api_key/, 401],
  [/permission_error/, 403],
  [/not_found/, 404],
  [/request_too_large/, 413],
  [/rate_limit/, 429],
  [/"invalid_|_policy/, 400],
];

/** Reads the server's words from a thrown error. Undefined if the server said nothing. */
export function readRefusal(thrown: unknown): Refusal | undefined {
  const { status, error, headers, message } = Object(thrown) as Partial<ProviderError>;
  if (!(thrown instanceof ProviderError) && status === undefined) return undefined;
  const outer = Object(Array.isArray(error) ? error[0] : error);
  const body = Object(outer.error ?? outer);
  const said = [body.message, body.detail, outer.error, error].find((it) => typeof it === "string" && it);
  const details = error === undefined ? String(message) : JSON.stringify(error);
  const stated = [status, body.status_code, body.code].map(Number).find((code) => code >= 200 && code < 600);
  return {
    status: stated ?? STATUS_BY_CODE.find(([code]) => code.test(details))?.[1],
    message: said ?? details.replace(/^\d{3} /, ""),
    details: details.slice(0, 10_000),
    headers,
  };
}

/** The size of the window, if a refusal states it. */
export function statedWindow({ details }: Refusal): number | undefined {
  const plain = details.replace(/(?<=\d),(?=\d{3}\b)/g, "");
  return WINDOW.map((wording) => Number(wording.exec(plain)?.[1])).find((tokens) => tokens > 0);
}

/** Says what a thrown error means for the harness, in words that name the model and hold no secret. */
export function toFailure(thrown: unknown, model: string, endpoint: Partial<Endpoint>): ModelFailure {
  const quote = (words: string) =>
    redact(words, endpoint.secrets ?? [])
      .replace(/\s+/g, " ")
      .trim()
      .slice(0, 600);
  const refusal = readRefusal(thrown);
  if (!refusal) {
    const { kind, message } = withoutAnswer(thrown, endpoint.baseURL ?? "the server");
    return { kind, message: `${model}: ${quote(message)}` };
  }
  const { status, headers } = refusal;
  const { kind, advice } = judge(refusal, endpoint);
  const said = `${model} answered${status ? ` ${status}` : " with an error"}: ${quote(refusal.message)}`;
  const failure: ModelFailure = { kind, message: advice ? `${said.replace(/\.$/, "")}. ${advice}` : said };
  const retryAfterMs = kind === "transient" && headers ? retryAfter(headers) : undefined;
  const contextWindow = kind === "overflow" ? statedWindow(refusal) : undefined;
  return { ...failure, ...(retryAfterMs !== undefined && { retryAfterMs }), ...(contextWindow && { contextWindow }) };
}

function judge(refusal: Refusal, endpoint: Partial<Endpoint>): { kind: ModelFailure["kind"]; advice?: string } {
  const { status = 500, details, headers } = refusal;
  if (status === 402 || QUOTA.test(details)) return { kind: "fatal", advice: "Add credit, or raise the limit." };
  if (status === 401 || status === 403) {
    const key = endpoint.keyVariable ? `${endpoint.keyVariable}, or the apiKey that you pass` : "the API key";
    return { kind: "fatal", advice: `Check ${key}.` };
  }
  // A rate limit may speak of tokens and lengths too, and compaction would not lift it.
  if (status !== 429 && OVERFLOW.test(details)) return { kind: "overflow" };
  if (status === 413 || (status === 400 && BAD_IMAGE.test(details))) return { kind: "too_large" };
  if (status === 200 || status === 404 || status === 405) {
    const where = endpoint.baseURL ? ` and the base URL, ${endpoint.baseURL}` : "";
    return { kind: "fatal", advice: `Check the model's id${where}.` };
  }
  // With `tool_use_failed` the server blames what the model wrote, not what we sent.
  const passing = status >= 500 || [408, 409, 429].includes(status) || details.includes("tool_use_failed");
  return { kind: (headers?.get("x-should-retry") ?? String(passing)) === "true" ? "transient" : "fatal" };
}

function withoutAnswer(thrown: unknown, server: string): Pick<ModelFailure, "kind" | "message"> {
  if (thrown instanceof BrokenReply) return { kind: "transient", message: thrown.message };
  const chain: NodeJS.ErrnoException[] = [];
  for (let link = thrown; link instanceof Error && chain.length < 8; link = link.cause) chain.push(link);
  const cause = chain.at(-1)?.message || chain.at(-1)?.code || String(thrown);
  if (chain.some(({ message }) => /^(terminated|other side closed)/.test(message))) {
    return { kind: "transient", message: `The connection to ${server} broke (${cause}).` };
  }
  if (chain.some(({ message }) => /^(Connection error|Request timed out|fetch failed|Cannot connect)/.test(message))) {
    const advice = "Check that the server is running and that its address is right.";
    return { kind: "transient", message: `Could not reach ${server} (${cause}). ${advice}` };
  }
  return { kind: "fatal", message: chain[0]?.message ?? cause };
}

function retryAfter(headers: Headers): number | undefined {
  const value = headers.get("retry-after") || "none";
  // A date is measured from the server's own clock, since ours may be wrong.
  const now = Date.parse(headers.get("date") ?? "") || Date.now();
  const waits = [Number(headers.get("retry-after-ms") || "none"), Number(value) * 1000, Date.parse(value) - now];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

/** Servers echo keys, whole or masked. A secret as short as a word is hidden only where it stands alone. */
function redact(words: string, secrets: readonly string[]): string {
  let text = words;
  for (const secret of secrets.filter(Boolean).sort((a, b) => b.length - a.length)) {
    for (const form of [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())]) {
      const literal = form.replace(/[^\w\s]/g, "\\$&");
      text = text.replace(new RegExp(form.length < 8 ? `(?<!\\w)${literal}(?!\\w)` : literal, "g"), "[hidden]");
    }
  }
  return text.replace(/\b(sk-|gsk_|xai-|AIza)[\w*-]{8,}/g, "[hidden]").replace(/(?<=:\/\/)[^\s/@]{1,500}@/g, "");
}

/** For `catch` on a call about a deferred job: one that the provider has forgotten has failed for good. */
export function expired(thrown: unknown): ProviderError {
  if (readRefusal(thrown)?.status !== 404) throw thrown;
  return new ProviderError("It no longer has the deferred request. Send the prompt again.", 410);
}
