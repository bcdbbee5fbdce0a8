import { AgentHarnessError, BelayError, isToolError, messageOf } from "../core/ports/index.js";
import { isObject } from "../core/ports/is-object.js";

/** The JSON-RPC code of a refusal by the harness, a session or a port. */
export const REFUSED = -32000;

/** The errors of the protocol itself, whose `data.name` is `RpcError`. */
export const RPC_ERRORS = {
  invalid_json: [-32700, "The message is not JSON in UTF-8."],
  bad_frame: [-32700, "Bytes that are not a header came where one was due, or the input ended inside a message."],
  wrong_framing: [-32700, "The host uses the other framing."],
  invalid_request: [-32600, "The message is JSON, but not one JSON-RPC request, notification or response."],
  message_too_large: [-32600, "The message is over 64 MiB."],
  message_too_deep: [-32600, "The message is nested over 200 levels."],
  unknown_method: [-32601, "There is no such method."],
  invalid_params: [-32602, "A parameter is missing, unknown or of the wrong type."],
  internal: [-32603, "A fault in the server or in an extension."],
  cancelled: [-32800, "The host cancelled its wait. The work goes on."],
  host_failed: [-32001, "The host answered a request of the server's with an error."],
  bad_answer: [-32002, "The host's answer to a request of the server's does not fit its schema."],
  host_gone: [-32003, "The input has closed, so the host cannot be asked."],
  child_stopped: [-32004, "A delegated run failed, was aborted or must wait."],
  call_stopped: [-32005, "The call has suspended, was aborted, or has an uncertain step. Its tool must end."],
} as const;

type RpcErrorCode = keyof typeof RPC_ERRORS;

/** The `error` of a response, to throw. */
export class ResponseError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }

  toJSON() {
    return { code: this.code, message: this.message, data: this.data };
  }
}

export function rpcError(code: RpcErrorCode, message: string): ResponseError {
  return new ResponseError(RPC_ERRORS[code][0], message, { name: "RpcError", code });
}

/** An error response from the host. Its number is dropped, so that it cannot pass for one of the server's own. */
export class HostError extends Error {
  readonly data: Record<string, unknown>;

  constructor(message: string, data: unknown) {
    super(message);
    this.data = isObject(data) ? data : {};
  }
}

/** The `data` of the host's error response, if that is what was thrown. */
export const dataOf = (thrown: unknown) => (thrown instanceof HostError ? thrown.data : {});

export function invalidArgument(message: string): AgentHarnessError {
  return new AgentHarnessError("invalid_argument", message);
}

/** Whatever a method threw, as its error response. */
export function toResponseError(thrown: unknown): ResponseError {
  if (thrown instanceof HostError) return rpcError("host_failed", thrown.message);
  if (thrown instanceof ResponseError) return thrown;
  if (isToolError(thrown)) return new ResponseError(REFUSED, thrown.message, { name: "ToolError", notRun: true });
  if (!(thrown instanceof BelayError)) return rpcError("internal", messageOf(thrown));
  const number = thrown.code === "invalid_argument" ? RPC_ERRORS.invalid_params[0] : REFUSED;
  return new ResponseError(number, thrown.message, { name: thrown.name, code: thrown.code });
}
