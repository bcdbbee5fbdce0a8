import { digestOfPrompt } from "../core/lane/accept.js";
import type { SettleAnswer } from "../core/lane/settle.js";
import { refusal } from "../core/lane/slot.js";
import type { AgentHarnessError, Json, JsonObject, UserMessage } from "../core/ports/index.js";
import type { Budget, ErrorInfo, Outcome } from "../core/session/records.js";
import { digest } from "../core/values/json.js";
import { noUsage } from "../core/values/usage.js";

/** The options of a prompt that can be stored. */
export interface RunOptions {
  /** Sends each request to the provider's batch or background API. The pool checks on it until it is answered. */
  deferred?: boolean;
  /** Asks for an answer in JSON that fits this plain JSON Schema, which becomes `outcome.output`. */
  outputSchema?: JsonObject;
  /** Replaces these limits of the harness's budget, for this run. */
  budget?: Budget;
  /** JSON that tools and hooks get, and no model sees. It is fixed for the run. */
  context?: unknown;
}

/** A request for a new operation. These wait for their turn on the lane. */
export type Start =
  | { kind: "prompt"; runId: string; messages: UserMessage[]; options: RunOptions; at?: number }
  | { kind: "compact"; runId: string; instructions?: string }
  | { kind: "navigate"; runId: string; targetId: string | null; summarize?: boolean; instructions?: string };

/** A request that takes effect at once. */
export type Control =
  | { kind: "steer" | "followUp"; runId?: undefined; id: string; messages: UserMessage[]; context?: Json }
  | {
      kind: "answer";
      runId: string;
      callId: string;
      approved: boolean;
      reason?: string;
      args?: JsonObject;
      by?: string;
    }
  | { kind: "resume"; runId: string; id: string; budget: Budget }
  | { kind: "abort"; runId: string }
  | { kind: "settle"; runId?: undefined; callId: string; answer: SettleAnswer; by?: string; step?: string }
  | { kind: "signal"; runId?: undefined; id: string; name: string; value: Json; callId?: string; by?: string };

/** What a worker or a migration has to tell a session. It changes the session's queue, and reaches no lane. */
export type Note =
  // The worker lost the session's lock and did not die, so the try of this id counts against no run.
  | { kind: "lockLost"; runId?: undefined; id: string }
  // The outcome of a prompt that never began, which format 1 kept outside the log.
  | { kind: "unstarted"; runId: string; outcome: Outcome };

/**
 * What a client asks of a lane. It is stored, so its shape is part of the format. Whatever moves a run names that
 * run, which is why a request that comes late or twice cannot touch another. `sentAt` is when it was accepted.
 */
export type Request<Kind = Start | Control | Note> = { lane: string; sentAt?: number } & Kind;

export function isStart(request: Request): request is Request<Start> {
  return request.kind === "prompt" || request.kind === "compact" || request.kind === "navigate";
}

/** What no two requests to one lane may share, unless they are the same request. */
export function identityOf(request: Request): [what: string, id: string] {
  if (request.kind === "answer") return ["callId", request.callId];
  if (request.kind === "settle") return ["settlement of", [request.callId, request.step ?? []].flat().join("/")];
  if (request.kind === "signal") return ["signal", request.id];
  if (request.kind === "abort") return ["abort of", request.runId];
  return "id" in request ? ["id", request.id] : ["runId", request.runId];
}

/** Tells apart two requests with one identity. A prompt has the digest that its run will have. */
export function digestOf(request: Request): string {
  if (request.kind !== "prompt") return digest({ ...request, sentAt: undefined, by: undefined });
  return digestOfPrompt(request.messages, request.options.context);
}

/** The error for a request whose identity another has. */
export function conflictOf(request: Request): AgentHarnessError {
  const [what, id] = identityOf(request);
  const problem =
    request.kind === "answer"
      ? `has had another answer to the call ${JSON.stringify(id)}.`
      : `has been sent the ${what} ${JSON.stringify(id)} with other input or another context.`;
  return refusal(request.lane, "id_conflict", problem);
}

/** The outcome of an operation that never began. */
export function unstarted(runId: string, error?: ErrorInfo): Outcome {
  return { status: error ? "failed" : "aborted", runId, text: "", usage: noUsage(), ...(error && { error }) };
}
