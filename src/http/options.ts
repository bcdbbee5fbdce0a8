import { check } from "../core/ports/check.js";
import type { Authorize } from "./authorize.js";
import type { OnError } from "./errors.js";

/** The options of every handler. */
export interface HandlerOptions {
  /** Asked before each act. Nothing is served or done without its consent. */
  authorize: Authorize;
  /** A larger request is refused. Default: 32 MiB. */
  maxBodyBytes?: number;
  /** Hears of the server's own faults, of which the client is told only the code. Default: `console.error`. */
  onError?: OnError;
}

export function checkHandlerOptions({ authorize, maxBodyBytes = 32 * 2 ** 20, onError }: HandlerOptions) {
  check(typeof authorize === "function", "authorize is required: a function from a request and an act to a verdict.");
  check(Number.isInteger(maxBodyBytes) && maxBodyBytes > 0, "maxBodyBytes must be a whole number above zero.");
  check(onError === undefined || typeof onError === "function", "onError must be a function.");
  return { authorize, maxBodyBytes, onError };
}
