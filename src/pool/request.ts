import type { JsonObject, UserMessage } from "../core/ports/index.js";
import type { Budget, ErrorInfo, Outcome } from "../core/session/records.js";
import { noUsage } from "../core/values/usage.js";

/** The options of a prompt that can be stored. */
export interface RunOptions {
  /** Sends each request to the provider's batch or background API. Workers check on it until it is answered. */
  deferred?: boolean;
  /** Asks for an answer in JSON that fits this plain JSON Schema, which becomes `outcome.output`. */
  outputSchema?: JsonObject;
  /** Replaces these limits of the harness's budget, for this run. */
  budget?: Budget;
}

/**
 * What a client asks of a lane. It is stored, so its shape is part of the format. All but queued input name their
 * run, which is why one that comes late or twice cannot touch another.
 */
export type Request = { lane: string } & (
  | { kind: "prompt"; runId: string; messages: UserMessage[]; options: RunOptions }
  | { kind: "steer" | "followUp"; runId?: undefined; id: string; messages: UserMessage[] }
  | { kind: "answer"; runId: string; callId: string; approved: boolean; reason?: string }
  | { kind: "resume"; runId: string; id: string; budget: Budget }
  | { kind: "abort"; runId: string }
);

/** What no two requests to one lane may share, unless they are the same request. */
export function identityOf(request: Request): [kind: string, id: string] {
  if (request.kind === "answer") return ["callId", request.callId];
  if ("id" in request) return ["id", request.id];
  return [request.kind === "prompt" ? "runId" : "abort of", request.runId];
}

/** The outcome of a prompt whose run never began. */
export function unstarted(runId: string, failure?: ErrorInfo): Outcome {
  const usage = noUsage();
  if (!failure) return { status: "aborted", runId, text: "", usage };
  const { name, code, message } = failure;
  return { status: "failed", runId, text: "", usage, error: { name, code, message } };
}
