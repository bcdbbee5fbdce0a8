import { acknowledge } from "../effects/sync.js";
import { check, checkChoice, checkFields } from "../ports/check.js";
import type { Progress, Settlement, UncertainCall } from "../session/facts.js";
import { CallHistory, stepKey } from "../state/call-history.js";
import { listLanes } from "../state/checkpoint.js";
import type { Operation } from "../state/state.js";
import { optionalJson, toAnswer } from "../values/input.js";
import { canonical } from "../values/json.js";
import type { LaneSlot } from "./slot.js";

/** What a person found out about an uncertain call. `not_run` means that it can no longer take effect. */
export type SettleAnswer = { status: "done"; result?: unknown } | { status: "not_run" };

/** Who settles a call and, if several of its steps are uncertain, which of them. */
export interface SettleOptions {
  by?: string;
  step?: string;
}

export function toSettlement(answer: SettleAnswer, by: string | undefined): Settlement {
  const given: { status?: string; result?: unknown } = answer;
  const { status, result } = checkFields("The answer to settle", given, ["status", "result"]);
  checkChoice("The status of a settled call", status ?? null, ["done", "not_run"]);
  check(status === "done" || result === undefined, "A call that did not run has no result.");
  if (status === "not_run") return { status, by };
  return { status: "done", content: toAnswer(result ?? "A person confirmed that it took effect.").content, by };
}

/** Which of a call's uncertain steps an answer is for. It need not be named if there is only one. */
export function stepMeant(steps: string[], step = steps.length === 1 ? steps[0] : undefined): string {
  const choices = steps.map((one) => JSON.stringify(one)).join(", ") || "none";
  check(
    step !== undefined && steps.includes(step),
    `Which step is meant? Give \`step\`. The uncertain ones are: ${choices}.`,
  );
  return step;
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
export async function settleCall(lane: LaneSlot, callId: string, answer: SettleAnswer, { by, step }: SettleOptions) {
  const { claims, lanes, log } = lane.shared;
  const settled = toSettlement(answer, by);
  const { status } = settled;
  const refusal = (why: string) =>
    lane.refusal("call_not_uncertain", `cannot settle the call ${JSON.stringify(callId)}, which ${why}.`);

  /** Answers one step. Once none is left, the call's repeat may go on from there. */
  function settleStep(call: UncertainCall, steps: string[], history: CallHistory): boolean {
    const name = stepMeant(steps, step);
    const result = answer.status === "done" ? optionalJson(answer.result) : undefined;
    const progress: Progress | null = status === "done" ? { callId, status, replay: "never", result } : null;
    const stored = history.get(stepKey(name));
    if (stored?.status === "started") history.set(stepKey(name), progress);
    else if (canonical(stored ?? null) === canonical(progress)) return false;
    else throw refusal("has been settled otherwise");
    if (history.uncertainSteps().length === 0) claims.markUncertain({ ...call, settled: { status: "not_run", by } });
    return true;
  }

  await lane.inTurn(async (journal) => {
    const listed = claims.get(callId);
    const history = listed?.steps && (await CallHistory.load(log, listed.idempotencyKey));
    // A repeat may have taken its place meanwhile.
    const call = claims.get(callId);
    if (!call) throw refusal("is not uncertain");
    if (call.steps && history) {
      if (!settleStep(call, call.steps, history)) return;
    } else {
      check(step === undefined, `The call ${JSON.stringify(callId)} has no uncertain step.`);
      if (call.settled && canonical({ ...call.settled, by }) === canonical(settled)) return;
      if (call.settled) throw refusal("has been settled otherwise");
      claims.settle(callId, settled);
    }
    journal.emit({ type: "tool_settled", callId, toolName: call.toolName, status, by });
  });
  if (claims.get(callId) && !claims.get(callId)?.settled) return acknowledge(log.writer);
  for (const [name, operation] of await listLanes(log)) {
    const other = operation && lanes.get(name);
    await other?.inTurn((journal) => {
      other.noteAnswer();
      if (!journal.state.operation || !concerns(journal.state.operation, callId)) return;
      journal.record({ type: "tool_settled", callId, status, by });
      journal.checkpoint();
    });
  }
  await acknowledge(log.writer);
}
