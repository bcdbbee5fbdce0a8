import { withBareHarness } from "../agent.js";
import { onlyCall } from "../approvals.js";
import type { SETTLE } from "../command-options.js";
import { UsageError } from "../errors.js";
import type { Options, ValuesOf } from "../options.js";
import { typedValue } from "../prompt.js";
import { note } from "../terminal.js";

/** `belay settle`. It stores the answer, and starts nothing. */
export default function settle(options: Options & ValuesOf<typeof SETTLE>, callId?: string): Promise<void> {
  const { done, notRun, by, step } = options;
  if (!done && !notRun) throw new UsageError("Say what you found: --done if the call took effect, or else --not-run.");
  return withBareHarness(options, async ({ harness }) => {
    const uncertain = await harness.session.uncertainCalls();
    const id = callId ?? onlyCall(uncertain, "uncertain").callId;
    // A step's result goes to the tool's code, and a call's only to the model.
    const isStep = uncertain.some((call) => call.callId === id && call.steps);
    const result = isStep ? typedValue(options.result, "--result") : options.result;
    await harness.settle(id, done ? { status: "done", result } : { status: "not_run" }, { by, step });
    note(`Settled ${id} as ${done ? "done" : "not run"}.`);
  });
}
