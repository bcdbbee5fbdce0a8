import { setTimeout as sleep } from "node:timers/promises";
import { ASK_USER, questionOf } from "../../agent/ask-user.js";
import { refusal } from "../../core/lane/slot.js";
import { check } from "../../core/ports/check.js";
import { AgentHarnessError, textOf } from "../../core/ports/index.js";
import { signalKey } from "../../core/session/keys.js";
import type { Outcome } from "../../core/session/records.js";
import { internalsOf, type Session } from "../../core/session.js";
import { MAIN } from "../../core/state/checkpoint.js";
import type { LaneState } from "../../core/state/state.js";
import { toMessages } from "../../core/values/input.js";
import { nowOf } from "../../pool/clock.js";
import type { PoolLane, PoolRun } from "../../pool/pool-lane.js";
import { laneState, openWaits } from "../../pool/reading.js";
import type { Call } from "../call.js";
import { type Reply, toUserParts, type UserTurn } from "./messages.js";
import { ChatReader } from "./reader.js";
import type { ChatRequest } from "./request.js";
import type { ReplySource } from "./stream.js";
import { anotherRunId, type Transcript } from "./transcript.js";

type Said = NonNullable<ChatRequest["said"]>;

/** How often, and how many times, to look for the run that answers a background result. */
const LOOK_MS = 20;
const MAX_LOOKS = 250;
/** Most prompts are held up by nothing, so the queue is looked at only once the stream is under way. */
const FIRST_LOOK_MS = 250;

/** Does what a request of `useChat` asks, if all of it is allowed, and says which reply follows. */
export async function send(call: Call, { verdicts, said, continued }: ChatRequest): Promise<ReplySource> {
  const lane = call.pool.lane(call.sessionId);
  await call.authorize({ action: "read", lane: MAIN });
  const answers = await allowVerdicts(call, lane, verdicts);
  const say = said && (await allowMessage(call, lane, said));
  const runs: (PoolRun | undefined)[] = [];
  for (const answer of answers) runs.push(await answer());
  if (say) return say();

  await call.assertExists();
  return {
    find: ({ turns }) => turns.find((turn): turn is Reply => turn.role === "assistant" && turn.id === continued?.id),
    held: continued?.parts,
    async rest(signal) {
      for (const run of runs) await run?.wait({ signal }).catch(ignoreLateVerdict);
      return laneAtRest(call, lane, signal);
    },
  };
}

/** A browser sends a verdict again with every request until it hears of its effect, so one that nothing waits for is passed over. */
async function allowVerdicts(call: Call, lane: PoolLane, verdicts: ChatRequest["verdicts"]) {
  const answers: (() => Promise<PoolRun | undefined>)[] = [];
  for (const { kind, lane: name, callId, toolName } of verdicts.length > 0 ? await call.pending() : []) {
    const verdict = kind === "approval" && name === MAIN && verdicts.find(({ approvalId }) => approvalId === callId);
    if (!verdict) continue;
    const { by } = await call.authorize({ action: "approve", lane: MAIN, toolName });
    const answer = () => (verdict.approved ? lane.approve(callId, { by }) : lane.deny(callId, verdict.reason, { by }));
    answers.push(() => answer().catch(ignoreLateVerdict));
  }
  return answers;
}

/** Someone else was quicker, and the reply shows what they said. */
function ignoreLateVerdict(error: unknown): undefined {
  const code = error instanceof AgentHarnessError && error.code;
  if (code !== "approval_not_pending" && code !== "id_conflict") throw error;
}

/** A message is the answer to an open question, or else a prompt. Its id makes either safe to repeat. */
async function allowMessage(call: Call, lane: PoolLane, said: Said): Promise<() => Promise<ReplySource>> {
  const { id, content, replaces } = said;
  toMessages(content);
  const { state, reader } = (await call.readIfAny((session) => lookBefore(session, said))) ?? {};
  const question = state && questionIn(state, call.connection.backend.clock.now());
  const known = reader?.transcript.turns[reader.transcript.indexOf(id)] as UserTurn | undefined;
  const source = (run?: PoolRun): ReplySource => ({
    find: (transcript) => replyTo(transcript, id),
    rest: (signal) => (run ? runAtRest(lane, run, signal) : laneAtRest(call, lane, signal)),
  });

  if (question && !known) {
    const { callId, toolName } = question;
    const { by } = await call.authorize({ action: "answer", lane: MAIN, toolName, name: ASK_USER });
    check(
      content.every(({ type }) => type === "text"),
      "The answer to a question must be text alone.",
    );
    return () => lane.signal(ASK_USER, textOf(content), { id, callId, by }).then(() => source());
  }
  const { context } = await call.authorize({ action: "prompt", lane: MAIN });
  if (!reader || !known) return async () => source(await lane.submit(content, { runId: id, context }));

  const isSame = JSON.stringify(known.parts) === JSON.stringify(toUserParts(content));
  // A retry after a lost connection finds its run still open.
  if (isSame && (replaces !== "reply" || state?.operation)) return async () => ({ ...source(), reader });
  if (!replaces) throw refusal(MAIN, "id_conflict", `has another message with the id ${JSON.stringify(id)}.`);
  if (state?.operation) throw refusal(MAIN, "lane_busy", "has an open run, so no message can be changed now.");
  const parentId = placeToGoBackTo(reader.transcript, known);
  return async () => {
    const { error } = await (await lane.navigateTree(parentId)).wait();
    if (error) throw new AgentHarnessError("invalid_argument", error.message);
    return source(await lane.submit(content, { runId: anotherRunId(id), context }));
  };
}

const questionIn = (state: LaneState, now: number) =>
  openWaits(state, now).find((wait) => questionOf(wait) !== undefined);

/** The chat is read only for a message that may be in it, where `submit` would not know that. */
async function lookBefore(session: Session, { id, replaces }: Said) {
  const state = await laneState(session, MAIN);
  const wasAnswer = (await internalsOf(session).log.latest(signalKey(MAIN, id))).length > 0;
  if (replaces || wasAnswer) return { state, reader: await new ChatReader().read(session) };
  return { state, reader: state && questionIn(state, nowOf(session)) && (await new ChatReader(1).read(session)) };
}

/** A model that has forgotten an effect may cause it again. */
function placeToGoBackTo({ turns }: Transcript, turn: UserTurn): string | null {
  const hasEffects = turns.slice(turns.indexOf(turn)).some((later) => later.role === "assistant" && later.hasEffects);
  check(!hasEffects, "The reply cannot be taken back, since a tool has acted in it. Send a new message.");
  check(turn.parentId !== undefined, "The answer to a question cannot be taken back. Send a new message.");
  return turn.parentId;
}

function replyTo(transcript: Transcript, messageId: string): Reply | undefined {
  const place = transcript.indexOf(messageId);
  return place < 0 ? undefined : transcript.turns.slice(place).find((turn) => turn.role === "assistant");
}

/** Waits for a run, unless one that is ahead of it in the queue needs a person. */
async function runAtRest(lane: PoolLane, run: PoolRun, signal: AbortSignal): Promise<Outcome> {
  const own = run.wait({ signal });
  async function heldUp(): Promise<Outcome> {
    await sleep(FIRST_LOOK_MS, undefined, { signal });
    for (let ahead = await lane.current(); ahead && ahead.runId !== run.runId; ahead = await lane.current()) {
      const outcome = await ahead.wait({ signal });
      if (outcome.status === "suspended") return outcome;
    }
    return own;
  }
  return Promise.race([own, heldUp()]);
}

/** Waits for the lane's open run, or for the one that is about to answer a background result. */
async function laneAtRest(call: Call, lane: PoolLane, signal: AbortSignal): Promise<Outcome | undefined> {
  for (let looks = 0; looks < MAX_LOOKS; looks++) {
    const state = await call.read((session) => laneState(session, MAIN));
    if (state?.operation) return lane.run(state.operation.runId).wait({ signal });
    if (!state?.queue.some(({ queue }) => queue === "background")) break;
    await sleep(LOOK_MS, undefined, { signal });
  }
  return undefined;
}
