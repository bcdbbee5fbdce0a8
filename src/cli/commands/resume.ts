import { budgetOf, type Options } from "../options.js";
import { worstOf } from "../report.js";
import { Runner } from "../runner.js";
import { note } from "../terminal.js";

/** `belay resume`. A lane that cannot go on does not hold up the others. */
export default function resume(options: Options): Promise<number> {
  return Runner.open(options, false, async (runner) => {
    const { harness, suspended } = runner.agent;
    const named = options.lane && harness.lane(options.lane);
    const lanes = suspended.filter(({ name }) => !named || name === named.name);
    if (lanes.length === 0) note("There is nothing to resume.");
    const statuses: number[] = [];
    for (const lane of lanes) {
      if (lanes.length > 1) note(`Lane ${lane.name}`, "bold");
      const driven = runner.drive(lane, () => lane.resume({ budget: budgetOf(options) }));
      statuses.push(await driven.catch(runner.tolerate));
    }
    return worstOf(statuses);
  });
}
