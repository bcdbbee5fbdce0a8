import { messageOf } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import type { Link } from "./link.js";
import { sdk } from "./sdk.js";

/** JSON-RPC's codes for a request that is malformed, MCP's for wrong headers, capabilities or version, and HTTP's. */
const REFUSALS: unknown[] = [-32700, -32600, -32601, -32602, -32020, -32021, -32022, 401, 403, 404, 405, 413, 429];

export function codeOf(error: unknown): unknown {
  if (error instanceof sdk.SdkHttpError) return error.status;
  return isObject(error) ? error.code : undefined;
}

/** Whether an error is the server's own reply. */
export function isAnswer(error: unknown): boolean {
  return error instanceof sdk.ProtocolError;
}

/** Whether a request was refused before it could reach a tool. Any other error may have come halfway through it. */
export function isRefusal(error: unknown): boolean {
  return REFUSALS.includes(codeOf(error)) || codeOf(rootCause(error)) === "ECONNREFUSED";
}

/** An error in words, with what the link knows of its cause. */
export function explain(error: unknown, link: Link | undefined): string {
  let message = messageOf(error).replace(/^(?:MCP error -\d+: )+/, "");
  if (isAnswer(error)) return message;
  if (error instanceof sdk.SdkHttpError) {
    const body = String(error.data.text ?? "");
    message = `HTTP ${error.status}: ${message}${message.includes(body) ? "" : `: ${body}`}`;
  }
  const cause = rootCause(error);
  if (cause !== error) message += ` (${codeOf(cause) ?? messageOf(cause)})`;
  return `${message.slice(0, 4000).replace(/\.?\s*$/, ".")} ${link?.diagnosis() ?? ""}`.trim();
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}
