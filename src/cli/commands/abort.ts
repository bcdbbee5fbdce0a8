import { withBareHarness } from "../agent.js";
import type { Options } from "../options.js";
import { Progress } from "../progress.js";
import { printEvent, reportOutcome } from "../report.js";
import { note } from "../terminal.js";

/** `belay abort`. It is the way out when a key, a tool or a directory is gone, so it needs none of them. */
export default function abort(options: Options): Promise<void> {
  return withBareHarness(options, async ({ harness, suspended }) => {
    harness.subscribe(options.json ? printEvent : new Progress().listener);
    const lanes = options.lane ? [harness.lane(options.lane)] : suspended;
    const outcomes = (await Promise.all(lanes.map((lane) => lane.abort()))).filter((outcome) => outcome !== undefined);
    for (const outcome of outcomes) reportOutcome(outcome, harness.session.id, options);
    if (outcomes.length === 0) note("There is nothing to abort.");
  });
}
