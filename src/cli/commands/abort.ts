import { withBareHarness } from "../agent.js";
import type { Options } from "../options.js";
import { queuedIn, withPoolClient } from "../pool-client.js";
import { Progress } from "../progress.js";
import { printEvent, reportOutcome } from "../report.js";
import { note } from "../terminal.js";
import { queuedLine } from "../transcript.js";

/** `belay abort`. It is the way out when a key, a tool or a directory is gone, so it needs none of them. */
export default async function abort(options: Options & { session: string }): Promise<void> {
  const { store, session } = options;
  const scheduled = await withBareHarness(options, async ({ harness, suspended }) => {
    harness.subscribe(options.json ? printEvent : new Progress().listener);
    const prompts = (await queuedIn(harness.session, options)).filter(
      ({ lane, at = 0 }) => at > Date.now() && lane === (options.lane ?? lane),
    );
    // A lane whose first prompt is still to come does not exist yet.
    const isOnlyScheduled = prompts.length > 0 && !harness.lanes().includes(options.lane ?? "main");
    const lanes = isOnlyScheduled ? [] : options.lane ? [harness.lane(options.lane)] : suspended;
    const outcomes = (await Promise.all(lanes.map((lane) => lane.abort()))).filter((outcome) => outcome !== undefined);
    for (const outcome of outcomes) reportOutcome(outcome, session, options);
    if (outcomes.length + prompts.length === 0) note("There is nothing to abort.");
    return prompts;
  });
  if (scheduled.length === 0) return;
  await withPoolClient(store, session, async (pool) => {
    for (const prompt of scheduled) {
      await pool.lane(session, prompt.lane).abort({ runId: prompt.runId });
      note(`Aborted: ${queuedLine(prompt)}`);
    }
  });
}
