import { numberProblem, parseJson } from "../rpc/protocol/json.js";
import { type Method, type ParamsOf, parseParams } from "../rpc/protocol/table.js";
import { HttpError } from "./errors.js";

/** A request's JSON body, or undefined if it is empty. `isExact` refuses an integer that parsing would round. */
export async function readJson(request: Request, maxBytes: number, isExact = true): Promise<unknown> {
  checkContentType(request.headers);
  const bytes = await readBytes(request, maxBytes);
  if (bytes.length === 0) return undefined;
  const parsed = parseJson(bytes);
  if ("flaw" in parsed) throw new HttpError(parsed.flaw.code, parsed.flaw.message);
  const problem = isExact && numberProblem(parsed.text);
  if (problem) throw new HttpError("invalid_params", problem);
  return parsed.value;
}

/** Checks a body against a schema of the JSON-RPC protocol. */
export function checkParams<M extends Method>(method: M, body: unknown): ParamsOf<M> {
  const { value, problem } = parseParams(method, body);
  if (problem) throw new HttpError("invalid_params", problem);
  return value as ParamsOf<M>;
}

/** Any page can make a browser post a form with its user's cookies, but JSON only if this server allows it. */
function checkContentType(headers: Headers): void {
  if (!headers.has("origin") || headers.get("sec-fetch-site") === "same-origin") return;
  if (/^application\/json\s*(;|$)/i.test(headers.get("content-type") ?? "")) return;
  throw new HttpError("wrong_content_type", "Send the body with `content-type: application/json`.");
}

async function readBytes(request: Request, maxBytes: number): Promise<Uint8Array> {
  const checkSize = (size: number) => {
    if (size > maxBytes) throw new HttpError("message_too_large", `The body is over the limit of ${maxBytes} bytes.`);
  };
  checkSize(Number(request.headers.get("content-length")));
  const pieces: Uint8Array[] = [];
  let size = 0;
  const reader = request.body?.getReader();
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    size += piece.value.length;
    checkSize(size);
    pieces.push(piece.value);
  }
  return Buffer.concat(pieces);
}
