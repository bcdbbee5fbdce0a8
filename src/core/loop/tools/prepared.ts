import type { Action } from "../../effects/gate.js";
import type { Task } from "../../effects/task.js";
import { messageOf, type Recovery, type Tool } from "../../ports/index.js";
import type { Claim, Settlement, StartedCall } from "../../session/facts.js";
import type { ToolStart } from "../../session/records.js";
import type { ReadyTool } from "../../setup/toolbox.js";
import type { CallHistory } from "../../state/call-history.js";
import type { Hold } from "../../state/claims.js";
import type { OpenCall } from "../../state/state.js";
import type { Arguments } from "./arguments.js";
import type { ToolScope } from "./scope.js";

/** A call with all that was found out about it before its start. */
export interface PreparedCall {
  call: OpenCall;
  ready: ReadyTool;
  parsed: Arguments;
  /** Its hold on its `once` key, and what the session knew of that key. */
  hold: Hold | undefined;
  claim: Claim | undefined;
  /** The earlier start, of this call or another, that this one would repeat, and what became of that. */
  earlier: StartedCall | undefined;
  settled?: Settlement;
  /** Whether that start was among the session's uncertain calls when this one was decided. */
  isListed: boolean;
  /** Whether this is the first start under its idempotency key. */
  isFresh: boolean;
  /** Its steps and waits, once the tool has asked for one. */
  history?: Promise<CallHistory>;
}

export const replayOf = (tool: Tool): ToolStart["replay"] => (tool.readOnly ? "safe" : (tool.replay ?? "never"));

/** The call as the session and the outside system know it. A repeat has the key of the call that it repeats. */
export function identityOf({
  call: { callId, toolName },
  parsed: { args, input },
  earlier,
}: PreparedCall): StartedCall {
  return { callId, toolName, args, input, idempotencyKey: earlier?.idempotencyKey ?? callId };
}

/** Asks the outside system about an earlier start. Anything but a clear answer leaves it unknown. */
export function askRecover(
  { journal, effects }: ToolScope,
  about: Action & { type: "tool_call" },
  ask: (task: Task) => unknown,
) {
  return effects.perform({ ...about, recover: true }, "abandon", async (task, injection): Promise<Recovery> => {
    try {
      const recovery = (injection?.result ?? (await ask(task))) as Recovery;
      if (recovery.status === "done" || recovery.status === "not_run") return recovery;
    } catch (thrown) {
      if (!task.over) journal.emit({ type: "handler_error", handler: "recover", message: messageOf(thrown) });
    }
    return { status: "unknown" };
  });
}
