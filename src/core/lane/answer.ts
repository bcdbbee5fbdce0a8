import { acknowledge } from "../effects/sync.js";
import { inputOf, parseArguments } from "../loop/tools/arguments.js";
import { check } from "../ports/check.js";
import { AgentHarnessError, type JsonObject } from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import { type ApprovalAnswer, errorInfo, type Outcome, type StoredArguments } from "../session/records.js";
import { type ReadyTool, Toolbox } from "../setup/toolbox.js";
import { outcomeOf } from "../state/status.js";
import { optionalJson } from "../values/input.js";
import { canonical } from "../values/json.js";
import { assertResumable } from "./ready.js";
import { findRequest, laneOfRequest, recordAnswer, stopWaiting } from "./requests.js";
import { resume } from "./resume.js";
import type { LaneSlot } from "./slot.js";

interface GivenAnswer extends Pick<ApprovalAnswer, "approved" | "reason" | "by"> {
  args?: JsonObject;
  acceptedAt: number;
}

/** The arguments with which an approver wants a call to run, if they gave any. */
export function editedArgs(args: unknown): JsonObject | undefined {
  check(args === undefined || isObject(args), "args must be an object with all the call's arguments.");
  return optionalJson(args) as JsonObject | undefined;
}

/** Writes the answer to the request that `pending` lists under `id`. Gives the operation that can then go on. */
export async function recordGivenAnswer(slot: LaneSlot, id: string, given: GivenAnswer) {
  const { args, acceptedAt, ...answer } = given;
  const notPending = (why: string) =>
    slot.refusal("approval_not_pending", `has no call ${JSON.stringify(id)} that waits for an answer. ${why}`);
  const gone = () => notPending("One that was asked about again has a new id in `pending`.");
  const holder = await laneOfRequest(await slot.top(), id);
  if (!holder) throw gone();

  // Checked first, so that an approval that is refused leaves no answer behind. A denial needs nothing.
  const top = await holder.top();
  const op = await top.inTurn(async (journal) => {
    const { operation } = journal.state;
    if (operation && answer.approved) await assertResumable(top, journal);
    return operation;
  });
  if (!op) throw gone();

  await holder.inTurn(async (journal) => {
    const toolName = findRequest(journal, id)?.toolName;
    const edited = args && toolName !== undefined ? await checkEdit(holder, holder === top, toolName, args) : undefined;
    const call = findRequest(journal, id);
    if (!call?.approval) throw gone();
    const { answer: earlier, expiresAt = Number.POSITIVE_INFINITY } = call.approval;
    if (earlier?.expired || (!earlier && acceptedAt >= expiresAt)) throw notPending("Its deadline has passed.");
    const isEdit = edited && canonical(edited.args) !== canonical(call.approval.args);
    const full = { ...answer, edited: isEdit ? edited : undefined };
    // Giving the same answer again is harmless, so a caller that crashed can repeat itself.
    const essence = (one: ApprovalAnswer) => canonical([one.approved, one.edited?.args]);
    if (earlier && essence(earlier) !== essence(full)) throw notPending("It has had another answer.");
    if (earlier) return;
    recordAnswer(journal, call, full);
    top.noteAnswer();
  });
  if (holder !== top) await stopWaiting(top);
  return { top, op };
}

/** Stores an answer, and goes on with the operation that waited. */
export async function answerCall(slot: LaneSlot, id: string, answer: GivenAnswer): Promise<Outcome> {
  const { top, op } = await recordGivenAnswer(slot, id, answer);
  // Not waited for, so that the answer and the end of the suspension share a batch.
  const stored = acknowledge(slot.shared.writer);
  stored.catch(() => {});
  return resume(top, {}, op.runId).catch(async (refusal) => {
    if (answer.approved || !(refusal instanceof AgentHarnessError) || slot.shared.lifetime.ended) throw refusal;
    await stored;
    return outcomeOf(op, "suspended", { error: errorInfo(refusal) });
  });
}

/** An approver's arguments, as the tool would get them. Those for a subagent's tool that is not known yet wait for it. */
async function checkEdit(
  { shared }: LaneSlot,
  isOwn: boolean,
  toolName: string,
  args: JsonObject,
): Promise<StoredArguments> {
  const { toolbox } = shared.profile;
  const offered = isOwn ? toolbox.tools : toolbox.withChildTools().flatMap(({ childTools = [] }) => childTools);
  const [tool, ...others] = new Set(offered.filter(({ name }) => name === toolName));
  if (!tool || others.length > 0) return { args };
  const parsed = await parseArguments(new Toolbox([tool]).get(toolName) as ReadyTool, args);
  check(parsed.ok, `The arguments do not fit the schema of ${toolName}.\n${parsed.ok || parsed.error}`);
  const dropped = Object.keys(args).find((key) => args[key] !== null && !(key in inputOf(parsed.value)));
  check(dropped === undefined, `The tool ${toolName} has no argument ${JSON.stringify(dropped)}.`);
  return { args: parsed.value.args, input: parsed.value.input };
}
