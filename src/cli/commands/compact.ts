import type { Options } from "../options.js";
import { Runner } from "../runner.js";

/** `belay compact`. */
export default function compact(options: Options, words: string[]): Promise<number> {
  return Runner.open(options, false, (runner) => {
    const lane = runner.agent.harness.lane(options.lane ?? "main");
    return runner.drive(lane, () => lane.compact({ instructions: words.join(" ") || undefined }));
  });
}
