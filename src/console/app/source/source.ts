import type { ContentBlock, Json, JsonObject } from "../../../core/ports/index.js";
import type { Budget } from "../../../core/session/records.js";
import type { PendingItem, SessionListing, SessionsQuery } from "../../../pool/queries.js";
import type { PoolEvent } from "../../../pool/watch.js";
import type { SessionDecision } from "../../decisions.js";
import type { LogPage } from "../../log-page.js";

/** What a person can do to a lane. */
export type Action = { lane: string } & (
  | { type: "prompt"; prompt: ContentBlock[]; runId: string }
  | { type: "steer"; prompt: ContentBlock[]; id: string }
  | { type: "approve"; callId: string; args?: JsonObject }
  | { type: "deny"; callId: string; reason?: string }
  | { type: "signal"; callId: string; name: string; value: Json }
  | { type: "settle"; callId: string; status: "done" | "not_run"; result?: Json; step?: string }
  | { type: "abort"; runId?: string }
  | { type: "resume"; budget?: Budget }
);

export interface Page<Item> {
  items: Item[];
  cursor?: string;
}

/** Where the console's data comes from: a server, or the page itself. Calls reject with a `SourceError`. */
export interface Source {
  /** If not, only `log` works, and nothing ever changes. */
  readonly isLive: boolean;
  /** The page that follows `after`. Undefined if there is no such session. */
  log(sessionId: string, after: number): Promise<LogPage | undefined>;
  /** Gives `listener` a snapshot and then every event. It settles when the connection ends. */
  watch(sessionId: string, listener: (event: PoolEvent) => void, signal: AbortSignal): Promise<void>;
  sessions(query: SessionsQuery): Promise<Page<SessionListing>>;
  pending(cursor?: string): Promise<Page<PendingItem>>;
  decisions(): Promise<Page<SessionDecision>>;
  /** Resolves when the action is stored. Sending it again is harmless. */
  act(sessionId: string, action: Action): Promise<void>;
  delete(sessionId: string): Promise<void>;
}

/** A refusal with the server's code, or `offline` if it gave no answer. */
export class SourceError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
