import type { Json } from "../ports/index.js";
import { signalKey } from "../session/keys.js";
import type { Signal } from "../session/records.js";
import type { LaneState } from "../state/state.js";
import { liveSignals, MAX_SIGNALS, matchSignals } from "../state/wait.js";
import { digest } from "../values/json.js";
import { type LaneSlot, refusal } from "./slot.js";

/** How to send a signal. */
export interface SignalOptions {
  /** Makes the call safe to repeat. */
  id?: string;
  /** Answers only this call's open wait, and is refused if it has none. */
  callId?: string;
  /** Who sent it. It is stored with the signal. */
  by?: string;
  /** When it reached you, in Unix milliseconds, if it has waited in a queue since. It decides a race with a deadline. */
  acceptedAt?: number;
}

/** Stores a signal on the lane that keeps the waits. Its value stays in the log until a wait takes it. */
export async function sendSignal(
  slot: LaneSlot,
  name: string,
  value: Json,
  options: SignalOptions & { acceptedAt: number },
) {
  const { log } = slot.shared;
  const { id = log.newId(), callId, by, acceptedAt: at } = options;
  const owner = slot.shared.lanes.get((await slot.inTurn((journal) => slot.rootOf(journal))).lane);
  await owner.store(async (journal) => {
    const key = signalKey(owner.name, id);
    const seen = options.id === undefined ? undefined : await log.get<{ signal: Signal; value: Json }>(key);
    if (seen && digest([seen.signal.name, seen.signal.callId, seen.value]) === digest([name, callId, value])) return;
    if (seen) throw owner.refusal("id_conflict", `has had another signal with the id ${JSON.stringify(id)}.`);

    const signal = { id, name, at, callId };
    const isAwaited = checkSignalFits(owner.name, journal.state, signal);
    journal.addRecord({ type: "signal_received", signal, value, by }, key);
    if (isAwaited) journal.checkpoint();
    journal.emit({ type: "signal_received", name, by });
  });
}

/** Throws unless a lane can take a signal. Says whether a wait is there for it, or it must be kept. */
export function checkSignalFits(lane: string, state: LaneState, signal: Signal): boolean {
  const { name, callId, at } = signal;
  const kept = liveSignals(state, at);
  if ([...matchSignals({ waits: state.waits, signals: [...kept, signal] }).values()].includes(signal)) return true;
  if (callId !== undefined) {
    const problem = `has no call ${JSON.stringify(callId)} that waits for ${JSON.stringify(name)}.`;
    throw refusal(lane, "wait_not_open", `${problem} It may have had its answer, or reached its deadline.`);
  }
  if (kept.length < MAX_SIGNALS) return false;
  throw refusal(lane, "invalid_argument", `already keeps ${MAX_SIGNALS} signals that nothing has waited for.`);
}
