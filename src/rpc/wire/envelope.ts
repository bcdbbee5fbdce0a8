import { isObject } from "../../core/ports/is-object.js";
import { numberProblem, parseJson } from "../protocol/json.js";
import { HEAD_BYTES } from "./framing.js";

/** Any JSON-RPC message, without its version. */
export interface Envelope {
  id?: string | number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { message: string; data?: unknown };
}

/** Why some bytes are no message, and what can still be told of them. */
export interface Flaw {
  code: "invalid_json" | "invalid_request" | "message_too_deep" | "message_too_large" | "bad_frame" | "wrong_framing";
  message: string;
  id?: string | number;
  /** Undefined if it could be a request or a response. */
  isResponse?: boolean;
}

/** A larger number would come back rounded, as the id of another request. */
export const isId = (id: unknown): id is string | number =>
  typeof id === "string" || (typeof id === "number" && Math.abs(id) <= Number.MAX_SAFE_INTEGER);

/** Reads one frame. What is wrong with it is said without quoting it, since it may hold a key. */
export function parseEnvelope(body: Buffer): { envelope: Envelope } | { flaw: Flaw } {
  const parsed = parseJson(body);
  if ("flaw" in parsed) return { flaw: { ...parsed.flaw, ...identify(body) } };
  const { value, text } = parsed;
  if (!isObject(value)) {
    const message = Array.isArray(value) ? "Batches are not taken: send each request alone." : "Not a JSON object.";
    return { flaw: { code: "invalid_request", message } };
  }
  const isResponse = value.method === undefined && ("result" in value || "error" in value);
  const message = (isResponse ? responseProblem(value) : requestProblem(value)) ?? numberProblem(text);
  if (!message) return { envelope: value };
  // Many libraries leave out a result that is null or undefined, so a bare id may be a response.
  const isBare = value.method === undefined && !isResponse;
  const id = isId(value.id) ? value.id : undefined;
  return { flaw: { code: "invalid_request", message, id, isResponse: isBare ? undefined : isResponse } };
}

function requestProblem({ jsonrpc, id, method }: Record<string, unknown>): string | undefined {
  if (typeof method !== "string") return "A message needs a `method`, a `result` or an `error`.";
  if (jsonrpc !== "2.0") return '`jsonrpc` must be "2.0".';
  return id === undefined || id === null || isId(id) ? undefined : "`id` must be a string, or a number below 2^53.";
}

function responseProblem({ result, error }: Record<string, unknown>): string | undefined {
  const isSound = error == null ? result !== undefined : isObject(error) && typeof error.message === "string";
  return isSound ? undefined : "A response needs a `result`, or an `error` with a `message`.";
}

/** Reads the members with which a message starts, so that whoever waits on a refused one is not left waiting. */
export function identify(head: Buffer): Pick<Flaw, "id" | "isResponse"> {
  let [id, isResponse]: [Flaw["id"], boolean] = [undefined, false];
  const text = head.toString("utf8", 0, HEAD_BYTES);
  for (const [, name, scalar] of text.matchAll(/\s*[{,]\s*"(\w+)"\s*:\s*(-?\d+(?=[\s,}])|"[^"\\]*")?/gy)) {
    const value = scalar?.startsWith('"') ? scalar.slice(1, -1) : Number(scalar);
    if (name === "id" && isId(value)) id = value;
    if (name === "result" || name === "error") isResponse = true;
    if (!scalar) break;
  }
  return { id, isResponse };
}
