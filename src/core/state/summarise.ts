import { readFact, readFacts } from "../session/facts.js";
import { childLane, laneOf, OUTCOME_PREFIX } from "../session/keys.js";
import type { Log } from "../session/log.js";
import type { Outcome } from "../session/records.js";
import { listLanes } from "./checkpoint.js";

/** Works out the summary of a log that has none: one of format 1, or a copy. */
export async function summarise(log: Log): Promise<void> {
  const [outcomes, uncertain, name] = await Promise.all([
    log.latest(OUTCOME_PREFIX),
    readFacts(log, "uncertain"),
    readFact(log, "name", ""),
    listLanes(log),
  ]);
  for (const item of outcomes.sort((a, b) => a.seq - b.seq)) {
    const { outcome } = log.decode<{ outcome: Outcome }>(item);
    // A subagent's usage is in its parent's.
    if (!laneOf(item.stream).endsWith(childLane("", outcome.runId))) log.summary.addOutcome(outcome);
  }
  log.summary.setName(name);
  log.summary.setUncertain([...uncertain.values()].some(({ settled }) => !settled));
}
