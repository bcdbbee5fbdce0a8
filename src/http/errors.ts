import { BelayError } from "../core/ports/index.js";

/** The errors of HTTP itself. Those that JSON-RPC has too keep its names. */
const HTTP_ERRORS = {
  invalid_json: 400,
  invalid_params: 400,
  message_too_deep: 400,
  unauthenticated: 401,
  forbidden: 403,
  unknown_route: 404,
  run_not_found: 404,
  message_too_large: 413,
  wrong_content_type: 415,
  internal: 500,
};

/** The statuses of the library's refusals. Any other error is the server's own fault. */
const REFUSALS: Record<string, number> = {
  invalid_argument: 400,
  session_not_found: 404,
  entry_not_found: 404,
  lane_not_found: 404,
  approval_not_pending: 409,
  call_not_uncertain: 409,
  wait_not_open: 409,
  id_conflict: 409,
  lane_busy: 409,
  lane_idle: 409,
  requirement_missing: 409,
  session_locked: 503,
  session_fenced: 503,
  storage_failed: 503,
  harness_closed: 503,
};

/** A request that is refused before it reaches the pool. */
export class HttpError extends BelayError<keyof typeof HTTP_ERRORS> {
  override readonly name = "HttpError";
}

/** Hears of a fault of the server's, of which the client is told only the code. */
export type OnError = (error: unknown) => void;

/** What a client may know of something thrown. The message of a fault can name files and hosts, so it is only reported. */
export function publicError(thrown: unknown, onError: OnError = console.error, clientLeft?: AbortSignal) {
  const { name, code, message } = thrown instanceof BelayError ? thrown : new HttpError("internal", "");
  const status = (thrown instanceof HttpError ? HTTP_ERRORS[thrown.code] : REFUSALS[code]) ?? 500;
  if (status < 500) return { status, error: { name, code, message } };
  // What follows from a client's leaving is no fault.
  if (code !== "harness_closed" && !clientLeft?.aborted) onError(thrown);
  const said = status === 503 ? "The server cannot do this now. Try again." : "The server failed. Its log says why.";
  return { status, error: { name, code, message: said } };
}

export function errorResponse(thrown: unknown, onError?: OnError, clientLeft?: AbortSignal): Response {
  const { status, error } = publicError(thrown, onError, clientLeft);
  return jsonResponse({ error }, status);
}

/** What every response has: it is one user's, and is never to be taken for a page. */
export const PRIVATE = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

export function jsonResponse(value: unknown, status = 200, headers?: Record<string, string>): Response {
  return new Response(JSON.stringify(value), {
    status,
    headers: { "content-type": "application/json", ...PRIVATE, ...headers },
  });
}
