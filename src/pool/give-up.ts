import { AgentHarness } from "../core/harness.js";
import type { Model } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { waitsForCaller } from "../core/state/wait.js";
import { deliver, laneOf, onRefusal, operationOf } from "./deliver.js";
import type { Inbox, StoredRequest } from "./postgres/inbox.js";
import { unstarted } from "./request.js";

/** After this many deliveries that came to nothing, the application's code does not get another. */
export const MAX_ATTEMPTS = 5;

const NO_MODEL: Model = {
  provider: "none",
  id: "none",
  generate: () => Promise.reject(new Error("There is no model.")),
};

/**
 * Ends a request that has had all its deliveries, with a harness that holds none of the application's code.
 * An open run fails in the session's log, with its cut-off calls marked uncertain. Closes the session, and says why.
 */
export async function giveUp(session: Session, inbox: Inbox, stored: StoredRequest): Promise<string> {
  const { request, problem } = stored;
  const message = problem
    ? `The workers gave up after ${MAX_ATTEMPTS} tries. ${problem}`
    : `The workers gave up on this run after ${MAX_ATTEMPTS} of them died on it. Look for a tool, a hook or a harness function that crashes, hangs or runs out of memory.`;
  const error = { name: "AgentHarnessError", code: "attempts_exhausted", message };

  const open = await operationOf(session, request.lane);
  const { harness } = await AgentHarness.create({ session, model: NO_MODEL });
  try {
    const lane = await laneOf(harness, request.lane);
    const isOpen = open !== undefined && open.runId === request.runId;
    if (request.runId === undefined || request.kind === "abort") {
      if (isOpen || request.kind !== "abort") {
        await deliver(lane, request, open !== undefined).catch(onRefusal(["id_conflict", "lane_idle"], () => {}));
      }
      await inbox.remove(stored);
    } else if (isOpen) {
      await lane.abort({ error });
      await inbox.remove(stored);
    } else if (request.kind !== "prompt" || (await session.getOutcome(request.runId, request.lane))) {
      await inbox.remove(stored);
    } else if (open && !waitsForCaller(open)) {
      // The fault lay with the run ahead of it, which nobody had sent to the pool.
      await lane.abort({ error });
      await inbox.setAttempts(stored, 0);
    } else {
      // It stays out of the conversation, since `before_run` has not passed it.
      await inbox.settle(stored, unstarted(request.runId, error));
    }
    return message;
  } finally {
    await harness.close();
  }
}
