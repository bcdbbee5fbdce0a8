import type { CancellationToken } from "vscode-jsonrpc/node";
import { rpcError } from "./errors.js";

/** Cancelling a request ends the wait for its work, and leaves the work alone. */
export function untilCancelled<T>(work: Promise<T>, token: CancellationToken): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = token.onCancellationRequested(() =>
      reject(rpcError("cancelled", "The wait was cancelled. The run goes on, unless you abort it.")),
    );
    work.then(resolve, reject).finally(() => listener.dispose());
  });
}
