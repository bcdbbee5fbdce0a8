/** A provider's refusal, from a status line or from inside a stream. The SDKs' errors have the same fields. */
export class ProviderError extends Error {
  constructor(
    /** The body, in whatever shape the server gave it. */
    readonly error: unknown,
    readonly status?: number,
    readonly headers?: Headers,
  ) {
    super("The provider reported an error");
  }
}

/** What a server said when it refused. */
export interface Refusal {
  status: number | undefined;
  message: string;
  /** The message with the body's codes and other fields, to match wordings against. */
  details: string;
  headers?: Headers;
}

const WINDOW = [
  /tokens > (\d+) maximum/,
  /context limit: \d+ \+ \d+ > (\d+)/,
  /(\d+) maximum context length/,
  /(?:context (?:length|size|window)|prompt length|tokens allowed|(?:token|configured) limit)(?: is| of)?(?: only)?[ :(]+(\d+)/i,
  /n_ctx\W+(\d+)/,
  /max_model_len=(?:max_total_tokens=)?(\d+)/,
  /input length should be \[1, (\d+)/,
  /token count of \d+ exceeds the limit of (\d+)/,
  // One request that is over a whole minute's allowance will never pass, so that is its window.
  /Request too large .{0,200}\(TPM\): Limit (\d+), Requested/,
];
/** The status that an error inside a stream would have had. */
const STATUS_BY_CODE: [RegExp, number][] = [
  [/authentication_error|invalid_api_key/, 401],
  [/permission_error/, 403],
  [/"(image_|\w+_image)\w*"/, 400],
  [/not_found/, 404],
  [/request_too_large/, 413],
  [/rate_limit/, 429],
  [/"invalid_|_policy|content_filter|_mismatch/, 400],
];

/** Reads the server's words from a thrown error. Undefined if the server said nothing. */
export function readRefusal(thrown: unknown): Refusal | undefined {
  const { status, error, headers, message } = Object(thrown) as Partial<ProviderError>;
  if (!(thrown instanceof ProviderError) && status === undefined) return undefined;
  const outer = Object(Array.isArray(error) ? error[0] : error);
  const body = Object(outer.error ?? outer);
  const said = [body.message, body.detail, outer.error, error].find((it) => typeof it === "string" && it);
  // OpenRouter says only "Provider returned error", and puts the cause here.
  const { raw } = Object(body.metadata);
  const cause = raw ? `: ${typeof raw === "string" ? raw : JSON.stringify(raw)}` : "";
  const details = error === undefined ? String(message) : JSON.stringify(error);
  const stated = [status, body.status_code, body.code].map(Number).find((code) => code >= 200 && code < 600);
  return {
    status: stated ?? STATUS_BY_CODE.find(([code]) => code.test(details))?.[1],
    message: said ? said + cause : details.replace(/^\d{3} /, ""),
    details: details.slice(0, 10_000),
    headers,
  };
}

/** The size of the window, if a refusal states it. */
export function statedWindow({ details }: Refusal): number | undefined {
  const plain = details.replace(/(?<=\d),(?=\d{3}\b)/g, "");
  return WINDOW.map((wording) => Number(wording.exec(plain)?.[1])).find((tokens) => tokens > 0);
}

const MS_PER: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** How long the server asks us to wait, in a header or in its words. */
export function statedDelay({ headers, details }: Refusal): number | undefined {
  const value = headers?.get("retry-after") || "none";
  // A date is measured from the server's own clock, since ours may be wrong.
  const now = Date.parse(headers?.get("date") ?? "") || Date.now();
  const words = /(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?(?:ms|[smh])[a-z]* ?)+)/i.exec(details);
  const parts = [...(words?.[1]?.toLowerCase().replace("milli", "m") ?? "").matchAll(/([\d.]+) ?(ms|[smh])/g)];
  const said = parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (MS_PER[unit] ?? 0), 0);
  const inHeaders = [Number(headers?.get("retry-after-ms") || "none"), Number(value) * 1000, Date.parse(value) - now];
  const wait = [...inHeaders, words && said].find(Number.isFinite);
  return typeof wait === "number" ? Math.max(0, Math.ceil(wait)) : undefined;
}

/** For `catch` on a call about a deferred job: one that the provider has forgotten has failed for good. */
export function expired(thrown: unknown): ProviderError {
  if (readRefusal(thrown)?.status !== 404) throw thrown;
  return new ProviderError("It no longer has the deferred request. Send the prompt again.", 410);
}
