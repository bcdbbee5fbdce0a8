import { acknowledge } from "../effects/sync.js";
import { check, checkChoice, checkFields } from "../ports/check.js";
import type { Settlement } from "../session/facts.js";
import { listLanes } from "../state/checkpoint.js";
import type { Operation } from "../state/state.js";
import { toAnswer } from "../values/input.js";
import { canonical } from "../values/json.js";
import type { LaneSlot } from "./slot.js";

/** What a person found out about an uncertain call. `not_run` means that it can no longer take effect. */
export type SettleAnswer = { status: "done"; result?: unknown } | { status: "not_run" };

export function toSettlement(answer: SettleAnswer, by: string | undefined): Settlement {
  const { status, result } = checkFields("The answer to settle", answer, ["status", "result"]) as {
    status?: string;
    result?: unknown;
  };
  checkChoice("The status of a settled call", status ?? null, ["done", "not_run"]);
  check(status === "done" || result === undefined, "A call that did not run has no result.");
  if (status === "not_run") return { status, by };
  return { status: "done", content: toAnswer(result ?? "A person confirmed that it took effect.").content, by };
}

/** Whether an open operation reports this call as uncertain, or waits because of it. */
function concerns({ uncertain, calls, suspension }: Operation, callId: string): boolean {
  return (
    uncertain.some((call) => call.callId === callId) ||
    calls.some(({ approval }) => approval?.repeats === callId) ||
    (suspension?.pending?.some(({ repeats }) => repeats === callId) ?? false)
  );
}

/** Stores what became of an uncertain call of any lane, and tells the open runs that it concerns. */
export async function settleCall(lane: LaneSlot, callId: string, settled: Settlement): Promise<void> {
  const { claims, lanes, log } = lane.shared;
  const { status, by } = settled;
  await lane.inTurn((journal) => {
    const call = claims.get(callId);
    if (!call || (call.settled && canonical({ ...call.settled, by }) !== canonical(settled))) {
      const why = call ? "has been settled otherwise" : "is not uncertain";
      throw lane.refusal("call_not_uncertain", `cannot settle the call ${JSON.stringify(callId)}, which ${why}.`);
    }
    if (call.settled) return;
    claims.settle(callId, settled);
    journal.emit({ type: "tool_settled", callId, toolName: call.toolName, status, by });
  });
  for (const [name, operation] of await listLanes(log)) {
    const other = operation && lanes.get(name);
    await other?.inTurn((journal) => {
      if (other.live) other.live.scope.hasNewAnswer = true;
      if (!journal.state.operation || !concerns(journal.state.operation, callId)) return;
      journal.record({ type: "tool_settled", callId, status, by });
      journal.checkpoint();
    });
  }
  await acknowledge(log.writer);
}
