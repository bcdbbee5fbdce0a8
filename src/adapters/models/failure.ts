import type { ModelFailure } from "../../core/ports/index.js";
import type { Endpoint } from "./endpoint.js";
import { type Refusal, readRefusal, statedDelay, statedWindow } from "./refusal.js";

/** A reply that broke off or cannot be used. Unless it says otherwise, another attempt may do better. */
export class BrokenReply extends Error {
  readonly failure: ModelFailure;

  constructor(message: string, failure?: Omit<ModelFailure, "message">) {
    super(message);
    this.failure = { kind: "transient", ...failure, message };
  }
}

const OVERFLOW = new RegExp(
  [
    "(prompt|input) (is )?too long",
    "exceeds? (the )?(model's )?(available |maximum )?context (window|size|limit|length)",
    "context_(length|window)_exceeded|exceed_context_size|context size has been exceeded",
    "input token count.{0,40} exceeds the maximum",
    "maximum (prompt|context) length",
    "reduce the length of the messages",
    "(greater|longer) than the (model's )?context length",
    "exceeded (max context length|model token limit)",
    "range of input length|token count of \\d+ exceeds the limit|greater than max_model_len",
  ].join("|"),
  "i",
);
const QUOTA = /insufficient.(quota|credits|balance)|spend_limit_reached|billing_(error|hard_limit)|credit balance/i;
const BAD_IMAGE =
  /(process|invalid|unsupported|too many).{0,20}image|image.{0,60}(exceed|too large)|too much media|"image_\w*(large|small|error|violation)"/i;

/** Says what a thrown error means for the harness, in words that name the model and hold no secret. */
export function toFailure(thrown: unknown, model: string, endpoint: Partial<Endpoint>): ModelFailure {
  const quote = (words: string) =>
    redact(words, [...(endpoint.secrets ?? []), ...(endpoint.recentKeys ?? [])])
      .replace(/\s+/g, " ")
      .trim()
      .slice(0, 600);
  const refusal = readRefusal(thrown);
  if (!refusal) {
    const failure = withoutAnswer(thrown, endpoint.baseURL ?? "the server");
    return { ...failure, message: `${model}: ${quote(failure.message)}` };
  }
  const { status } = refusal;
  const { kind, advice } = judge(refusal, endpoint);
  const said = `${model} answered${status ? ` ${status}` : " with an error"}: ${quote(refusal.message)}`;
  const failure: ModelFailure = { kind, message: advice ? `${said.replace(/\.$/, "")}. ${advice}` : said };
  const retryAfterMs = kind === "transient" ? statedDelay(refusal) : undefined;
  const contextWindow = kind === "overflow" ? statedWindow(refusal) : undefined;
  return { ...failure, ...(retryAfterMs !== undefined && { retryAfterMs }), ...(contextWindow && { contextWindow }) };
}

function judge(refusal: Refusal, endpoint: Partial<Endpoint>): { kind: ModelFailure["kind"]; advice?: string } {
  const { status = 500, details, headers } = refusal;
  if (status === 402 || QUOTA.test(details)) return { kind: "fatal", advice: "Add credit, or raise the limit." };
  if (status === 401 || status === 403) {
    const key = endpoint.keyVariable ? `${endpoint.keyVariable}, or the key that was given` : "the API key";
    // A firewall or a moderator answers 403 to what a request says.
    return { kind: status === 401 ? "fatal" : "refused", advice: `Check ${key}.` };
  }
  // A rate limit may speak of tokens and lengths too, and compaction would not lift it.
  const isOverAllowance = details.includes("(TPM)") && statedWindow(refusal);
  if (isOverAllowance || (status !== 429 && OVERFLOW.test(details))) return { kind: "overflow" };
  if (status === 413 || (status === 400 && BAD_IMAGE.test(details))) return { kind: "too_large" };
  if (status === 200 || status === 404 || status === 405) {
    const where = endpoint.baseURL ? ` and the base URL, ${endpoint.baseURL}` : "";
    return { kind: status === 404 ? "refused" : "fatal", advice: `Check the model's id${where}.` };
  }
  // With `tool_use_failed` the server blames what the model wrote, not what we sent.
  const passing = status >= 500 || [408, 409, 429].includes(status) || details.includes("tool_use_failed");
  if ((headers?.get("x-should-retry") ?? String(passing)) === "true") return { kind: "transient" };
  return { kind: passing || status === 410 ? "fatal" : "refused" };
}

function withoutAnswer(thrown: unknown, server: string): ModelFailure {
  if (thrown instanceof BrokenReply) return thrown.failure;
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
