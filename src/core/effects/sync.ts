import type { Writer } from "../session/writer.js";
import type { Action } from "./gate.js";

/** What is about to happen: an action of the loop, or telling a caller that something is stored. */
export type Next = Exclude<Action, { type: "storage_write" }> | { type: "acknowledgement" };

export const ACKNOWLEDGEMENT: Next = { type: "acknowledgement" };

/**
 * The one rule for syncing. All that was written is committed before anything happens, which a crash cannot undo.
 * It is synced as well if a loss of power could otherwise break a promise: by taking back what a caller was told, or by
 * hiding that a tool had an effect. Everything else can simply be done again.
 */
export function mustSync(next: Next): boolean {
  switch (next.type) {
    case "acknowledgement":
      return true;
    case "tool_call":
      return !next.readOnly && !next.recover;
    case "provider_request":
    case "hook":
    case "timer":
      return false;
  }
}

/** Resolves when it is safe to tell a caller that all that was written is stored. */
export function acknowledge(writer: Writer): Promise<void> {
  return writer.commit(mustSync(ACKNOWLEDGEMENT));
}
