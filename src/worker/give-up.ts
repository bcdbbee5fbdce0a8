import {
  AgentHarness,
  AgentHarnessError,
  err,
  type Lane,
  type Model,
  type ModelRef,
  ok,
  type Session,
} from "../entry/core.js";
import { deliver, laneOf, onRefusal, operationOf } from "./deliver.js";
import type { Inbox, Letter } from "./inbox.js";
import { awaitsPerson, unstarted } from "./request.js";

/** After this many deliveries that came to nothing, the application's code does not get another. */
export const MAX_STRIKES = 5;

const NO_LIMITS = { turns: Infinity, tokens: Infinity, dollars: Infinity };

/**
 * Ends a request that has had all its deliveries, with a stand-in harness that holds none of the application's code.
 * An open run fails in the session's log, with its cut-off calls marked uncertain. Closes the session, and says why.
 */
export async function giveUp(session: Session, inbox: Inbox, letter: Letter): Promise<string> {
  const { request, problem } = letter;
  const message = problem
    ? `The workers gave up after ${MAX_STRIKES} tries. ${problem}`
    : `The workers gave up on this run after ${MAX_STRIKES} of them died on it. Look for a tool, a hook or a harness function that crashes, hangs or runs out of memory.`;
  const error = { name: "AgentHarnessError", code: "attempts_exhausted", message };

  const open = await operationOf(session, request.lane);
  const harness = await standIn(session, message, open?.calls.map((call) => call.toolName) ?? []);
  try {
    const lane = await laneOf(harness, request.lane);
    const isOpen = open !== undefined && open.runId === request.runId;
    if (request.runId === undefined || request.kind === "abort") {
      if (isOpen || request.kind !== "abort") {
        await deliver(lane, request, open !== undefined).catch(onRefusal(["id_conflict", "lane_idle"], () => {}));
      }
      await inbox.remove(letter);
    } else if (isOpen) {
      const outcome = await fail(lane, message);
      await (outcome.status === "failed" ? inbox.settle(letter, { ...outcome, error }) : inbox.remove(letter));
    } else if (request.kind !== "prompt" || (await session.getOutcome(request.runId, request.lane))) {
      await inbox.remove(letter);
    } else if (open && !awaitsPerson(open)) {
      // The fault lay with the run ahead of it, which nobody had sent to the pool.
      await fail(lane, message);
      await inbox.setStrikes(letter, 0);
    } else {
      // It stays out of the conversation, since `before_run` has not passed it.
      await inbox.settle(letter, unstarted(request.runId, error));
    }
    return message;
  } finally {
    await harness.close();
  }
}

async function fail(lane: Lane, message: string) {
  let outcome = await lane.resume({ budget: NO_LIMITS });
  while (outcome.pending?.[0]) outcome = await lane.deny(outcome.pending[0].callId, message);
  return outcome;
}

/** A harness whose models fail and whose tools are blocked. */
async function standIn(session: Session, message: string, toolNames: string[]): Promise<AgentHarness> {
  const failure = { kind: "fatal", message } as const;
  const refuse = async () => err(failure);
  const modelOf = (ref: ModelRef): Model => ({
    ...ref,
    contextWindow: Number.MAX_SAFE_INTEGER,
    generate: refuse,
    deferred: { submit: refuse, poll: async () => ok({ status: "failed", failure }), cancel: refuse },
  });
  const execute = () => Promise.reject(new AgentHarnessError("attempts_exhausted", message));
  const tools = [...new Set(toolNames)].map((name) => ({
    name,
    description: name,
    parameters: { type: "object" },
    execute,
  }));
  const model = modelOf({ provider: "belay", id: "stand-in" });
  const retry = { maxAttempts: Infinity, maxDelayMs: 0 };
  const { harness } = await AgentHarness.create({ session, model, models: modelOf, tools, retry, compaction: false });
  harness.hooks.on("before_tool", () => ({ block: { reason: message } }));
  // An answer that the application's own hook never passed must not count as complete.
  harness.hooks.on("before_run_end", () => ({ followUp: message }));
  return harness;
}
