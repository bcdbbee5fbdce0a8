import { memoryStorage } from "../../adapters/storage/memory.js";
import { AgentHarness, type HarnessOptions } from "../../core/harness.js";
import { inputOf } from "../../core/loop/tools/arguments.js";
import type { Intent } from "../../core/session/records.js";
import { Session } from "../../core/session.js";
import type { Exported } from "../../core/transfer/transfer.js";
import { pointsOf, type Recording, recordingsOf } from "./recording.js";
import { Understudy } from "./understudy.js";

/** Today's agent: the options of `AgentHarness.create`. A `model` among them is never called. */
export interface ReplayOptions extends Partial<Omit<HarnessOptions, "session">> {
  /** The tools that really run, by name. The others give their stored results. Default: the `readOnly` ones. */
  execute?: readonly string[];
}

/** The first place at which today's agent does not do what the session says it did. */
export class ReplayError extends Error {
  override readonly name = "ReplayError";

  constructor(
    readonly lane: string,
    readonly runId: string,
    where: string,
    /** What the session says. Test runners show a diff of this and `actual`. */
    readonly expected: string,
    readonly actual: string,
  ) {
    const run = `run ${JSON.stringify(runId)} on lane ${JSON.stringify(lane)}`;
    super(`The agent differs in ${run}, ${where}.\n  then: ${expected}\n  now:  ${actual}`);
  }
}

/**
 * Runs today's agent through each run of a stored session, with the stored replies in place of a model. Rejects with
 * a {@link ReplayError} at the first difference. It only reads the session, which may be open read-only.
 */
export async function replay(recorded: Session, options: ReplayOptions = {}): Promise<{ runs: number }> {
  const { execute, extensions = [], ...agent } = options;
  const recordings: Recording[] = [];
  for (const lane of await recorded.lanes()) recordings.push(...(await recordingsOf(recorded, lane)));
  if (recordings.length === 0) {
    const advice = "A fork or an import has entries but no runs: use the original.";
    throw new Error(`Session ${JSON.stringify(recorded.id)} has no run to replay. ${advice}`);
  }

  const understudy = new Understudy(recorded, (tool) => execute?.includes(tool.name) ?? tool.readOnly === true);
  const { harness } = await AgentHarness.create({
    ...agent,
    session: await Session.import(memoryStorage(), recorded.id, withoutClaims(recorded.export())),
    model: understudy.model,
    models: () => understudy.model,
    extensions: [understudy.attach, ...extensions],
    compaction: false,
    budget: { turns: Number.POSITIVE_INFINITY },
    drive: "auto",
  });
  try {
    const unknown = execute?.find((name) => !harness.getTools().some((tool) => tool.name === name));
    if (unknown) throw new Error(`execute names ${JSON.stringify(unknown)}, and the agent has no such tool.`);
    for (const recording of recordings.sort((a, b) => a.start.seq - b.start.seq)) {
      compare(recording, await perform(harness, understudy, recording));
    }
    return { runs: recordings.length };
  } finally {
    await harness.close({ graceMs: 0 });
  }
}

/** The runs make their own `once` keys and uncertain calls again, each in its time. */
async function* withoutClaims(pieces: AsyncIterable<Exported>): AsyncGenerator<Exported> {
  for await (const piece of pieces) {
    if (piece.type !== "fact" || !["once", "uncertain", "step"].includes(piece.kind)) yield piece;
  }
}

/** Does one run again, from the very entry at which it started. */
async function perform(harness: AgentHarness, understudy: Understudy, { start, happenings }: Recording) {
  const { session } = harness;
  const lane = harness.lane(start.lane);
  await lane.navigateTree(start.sourceLeafId);
  const prompt = await understudy.begin(lane, happenings);
  const marker = await session.getEntry((await lane.append("replay")).id);
  const { outputSchema, context } = start.intent as Intent & { kind: "run" };
  let { pending } = await lane.prompt(prompt, { runId: start.runId, outputSchema, context });
  while (pending?.[0]) {
    const { callId } = pending[0];
    const answer = understudy.calls.get(callId.replace(/-\d+$/, ""))?.answer;
    const next = !answer
      ? lane.abort()
      : answer.approved
        ? lane.approve(callId, { args: answer.edited && inputOf(answer.edited) })
        : lane.deny(callId, answer.reason);
    pending = (await next)?.pending;
  }
  const again = (await recordingsOf(session, lane.name, marker?.seq))[0] as Recording;
  for (const happening of again.happenings) {
    for (const call of happening.type === "reply" ? happening.calls : [])
      call.inBackground = understudy.calls.get(call.callId)?.inBackground;
  }
  return again;
}

function compare(then: Recording, now: Recording): void {
  const actual = pointsOf(now);
  // Why a run failed then is no concern of today's agent.
  const expected = pointsOf({ ...then, happenings: then.happenings.filter(({ type }) => type !== "failure") });
  for (const [index, { where, value }] of expected.entries()) {
    if (value === undefined || value === actual[index]?.value) continue;
    throw new ReplayError(then.start.lane, then.start.runId, where, value, actual[index]?.value ?? "nothing happens");
  }
}
