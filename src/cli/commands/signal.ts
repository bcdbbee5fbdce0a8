import { openLanes } from "../../agent/standing.js";
import { withBareHarness } from "../agent.js";
import { EXIT } from "../errors.js";
import type { Options } from "../options.js";
import { signalValue } from "../prompt.js";
import { note } from "../terminal.js";
import { resumeAfterAnswer } from "./resume.js";

/** `belay signal`. Storing it needs no key, tool or directory. */
export default async function signal(
  options: Options & { session: string },
  name: string,
  text?: string,
): Promise<number> {
  const { call: callId, id } = options;
  const value = signalValue(name, text);
  const waiter = await withBareHarness(options, async (all) => {
    const { lane } =
      (await openLanes(all, options.lane)).find(({ suspension }) =>
        suspension?.waiting?.some((call) => call.name === name && call.callId === (callId ?? call.callId)),
      ) ?? {};
    await (lane ?? all.harness.lane(options.lane ?? "main")).signal(name, value, { callId, id });
    return lane?.name;
  });
  if (waiter !== undefined) return resumeAfterAnswer(options, waiter);
  note("The signal is stored. No call waits for it now.");
  return EXIT.completed;
}
