import { check, checkFields, toMessages } from "../input.js";
import { AgentHarnessError, type Delegation } from "../ports/index.js";
import type { Outcome } from "../session/records.js";
import { Toolbox } from "../toolbox.js";
import type { Drive, Profile } from "./drive.js";
import { Suspended } from "./interruptions.js";
import type { OpenCall } from "./state.js";
import type { Task } from "./task.js";

// A child is an ordinary run, on a lane named after the call that started it and with that call's id as its runId.
// So starting it again, after a crash, joins or resumes it.

export const childLane = (lane: string, callId: string) => `${lane}/${callId}`;

/** Runs a call's child to its answer. If the child must wait, so must its parent. */
export async function delegate(parent: Drive, call: OpenCall, task: Task, child: Delegation) {
  const { runtime, journal } = parent;
  check(
    call.started?.replay === "safe" && !call.started.readOnly,
    'A tool that delegates must be replay: "safe", and not readOnly.',
  );
  check(!task.over && !task.signal.aborted, "The call is over, so it cannot delegate.");
  checkFields("delegate", child, ["prompt", "systemPrompt", "tools", "model", "thinkingLevel"]);
  const messages = toMessages(child.prompt);
  const profile: Profile = {
    model: child.model ?? parent.model,
    systemPrompt: child.systemPrompt ?? parent.profile.systemPrompt,
    thinkingLevel: child.thinkingLevel ?? journal.context.settings.thinkingLevel ?? parent.profile.thinkingLevel,
    toolbox: new Toolbox(child.tools ?? []),
    skillList: "",
  };
  const name = childLane(journal.lane, call.callId);
  const lane = runtime.lanes.find(name) ?? runtime.lanes.create(name);
  task.signal.addEventListener("abort", () => lane.abort().catch(() => {}));

  const outcome = await lane.prompt(messages, { runId: call.callId, budget: {}, child: { parent, profile } });
  if (outcome.status === "completed") return { text: outcome.text, usage: outcome.usage };
  if (outcome.reason) {
    inheritDoubts(parent, outcome);
    throw new Suspended({ reason: outcome.reason, pending: outcome.pending });
  }
  throw new Error(outcome.error ? `The subagent failed. ${outcome.error.message}` : "The subagent was aborted.");
}

/** Whether what a child threw concerns the parent's whole run, and is not an error for its model. */
export function isForTheLoop({ runtime }: Drive, thrown: unknown): boolean {
  const missing = thrown instanceof AgentHarnessError && ["tool_missing", "model_missing"].includes(thrown.code);
  return missing || thrown instanceof Suspended || thrown === runtime.halted;
}

/** Ends a call's child, if it has one, so that none outlives its call. */
export async function closeChild(parent: Drive, { callId }: OpenCall): Promise<boolean> {
  const lane = parent.runtime.lanes.find(childLane(parent.journal.lane, callId));
  if (!lane) return false;
  if (!(await lane.storedOutcome(callId))) await lane.abort();
  const stored = await lane.storedOutcome(callId);
  if (stored) inheritDoubts(parent, stored.outcome);
  return true;
}

/** The host hears only of the parent's outcome, so that must list the child's uncertain calls. */
function inheritDoubts({ journal, op, runtime }: Drive, { uncertain = [] }: Outcome): void {
  for (const call of uncertain) {
    if (runtime.claims.get(call.callId)?.settled) continue;
    if (!op.uncertain.some(({ callId }) => callId === call.callId)) journal.record({ type: "tool_uncertain", call });
  }
}
