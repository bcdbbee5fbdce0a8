import { openLanes } from "../../agent/standing.js";
import { commandLine } from "../command-line.js";
import { EXIT, reportError } from "../errors.js";
import { budgetOf, type Options } from "../options.js";
import { isForPool } from "../pool-client.js";
import { LEFT_TO_POOL, worstOf } from "../report.js";
import { Runner } from "../runner.js";
import { note } from "../terminal.js";
import { leaveToPool } from "./submit.js";

/** `belay resume`. */
export default function resume(options: Options): Promise<number> {
  return resumeHere(options).catch(async (error) => {
    if (!(await isForPool(error, options))) throw error;
    return leaveToPool({ ...options, resume: true });
  });
}

/** A lane that cannot go on does not hold up the others. */
function resumeHere(options: Options): Promise<number> {
  return Runner.open(options, false, async (runner) => {
    const lanes = await openLanes(runner.agent, options.lane);
    if (lanes.length === 0) note("There is nothing to resume.");
    const statuses: number[] = [];
    for (const { lane } of lanes) {
      if (lanes.length > 1) note(`Lane ${lane.name}`, "bold");
      const driven = runner.drive(lane, () => lane.resume({ budget: budgetOf(options) }));
      statuses.push(await (lanes.length > 1 ? driven.catch(runner.tolerate) : driven));
    }
    return worstOf(statuses);
  });
}

/** Goes on with a lane that has been given an answer. If it cannot, the status says so: the answer is stored all the same. */
export function resumeAfterAnswer(options: Options & { session: string }, lane: string): Promise<number> {
  return resumeHere({ ...options, lane }).catch(async (error) => {
    if (await isForPool(error, options)) {
      note(LEFT_TO_POOL);
      return EXIT.completed;
    }
    reportError(error);
    note(`Your answer is stored. Go on with:\n  ${commandLine(["resume"], options.session, options)}`);
    return EXIT.suspended;
  });
}
