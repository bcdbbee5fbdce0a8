import { Suspended } from "../../effects/interruptions.js";
import type { Task } from "../../effects/task.js";
import { check } from "../../ports/check.js";
import { err, type Json, ok } from "../../ports/index.js";
import { signalKey } from "../../session/keys.js";
import type { LaneRecordData, Suspension, Wait } from "../../session/records.js";
import type { CallHistory } from "../../state/call-history.js";
import type { Journal } from "../../state/journal.js";
import type { OpenCall } from "../../state/state.js";
import { isWaitOver, matchSignals, suspensionOf } from "../../state/wait.js";
import { clone } from "../../values/json.js";
import type { CompiledSchema } from "../../values/schema.js";
import type { ToolScope } from "./scope.js";

/** A wait, as a tool asks for it. Without a `name` it is a sleep. */
export interface WaitRequest extends Pick<Wait, "key" | "name" | "data" | "wakeAt"> {
  schema?: CompiledSchema;
  early?: boolean;
}

export const waitOf = ({ root }: ToolScope, { callId }: OpenCall) =>
  root.state.waits.find((wait) => wait.callId === callId);

/** Ends a call's wait, if it has one. */
export function closeWait(scope: ToolScope, call: OpenCall, signalId?: string): void {
  if (waitOf(scope, call)) recordOnRoot(scope, { type: "wait_closed", callId: call.callId, signalId });
}

/** Takes a call out of its wait while something else holds it up. Its deadline and its signals are kept. */
export function pauseWait(scope: ToolScope, call: OpenCall): void {
  if (waitOf(scope, call)) recordOnRoot(scope, { type: "wait_closed", callId: call.callId, willReopen: true });
}

/** Stores a wait that ended while other calls were at work, so that the next start of its call counts as no crash. */
export function recordPassedWait(journal: Journal, suspension: Suspension): void {
  journal.record({ type: "operation_suspended", suspension });
  journal.record({ type: "operation_resumed" });
  // The journal may have written a checkpoint between the two, which must not be the last.
  journal.checkpoint();
}

function recordOnRoot({ journal, root }: ToolScope, record: LaneRecordData): void {
  root.addRecord(record);
  // A lane that is at work writes a checkpoint when it stops.
  if (root !== journal) root.checkpoint();
}

/** Gives a wait's answer, stored or new: a signal's value, or undefined at the deadline. Throws if it is not over. */
export async function takeWait(
  scope: ToolScope,
  call: OpenCall,
  history: CallHistory,
  task: Task,
  request: WaitRequest,
) {
  const { journal, root, options } = scope;
  const { callId, toolName, started } = call;
  const { key, name, data, schema } = request;
  const parse = async (value: Json) => (schema ? schema.parse(value) : ok(clone(value)));

  const stored = history.get(key);
  if (stored?.status === "done") {
    const parsed = stored.result === undefined ? ok(undefined) : await parse(stored.result);
    check(parsed.ok, `The value that ended the wait for ${JSON.stringify(name)} no longer fits its schema.`);
    return parsed.value;
  }
  const { wakeAt } = stored ?? request;
  history.markFailuresHandled();
  const tooEarly = new Set(stored || request.early !== false ? [] : root.state.signals);
  if (!stored) history.set(key, { callId, status: "started", wakeAt });
  if (waitOf(scope, call)?.key !== key) {
    closeWait(scope, call);
    const waiter = { callId, toolName, args: started?.effectiveArgs ?? {}, lane: journal.lane };
    recordOnRoot(scope, { type: "wait_opened", wait: { ...waiter, key, name, data, wakeAt, openedAt: options.now() } });
  }

  const end = (signalId?: string, result?: Json) => {
    history.set(key, { callId, status: "done", result });
    closeWait(scope, call, signalId);
  };
  const match = () => matchSignals(root.state).get(callId);
  for (let signal = match(); signal; signal = match()) {
    const value = (await root.log.get<{ value: Json }>(signalKey(root.lane, signal.id)))?.value ?? null;
    const parsed = tooEarly.has(signal) ? err("It came before the wait began.") : await parse(value);
    // Meanwhile the call may have ended, or an older wait may have come to need this signal.
    if (task.over) return undefined;
    if (match() !== signal) continue;
    if (parsed.ok) {
      end(signal.id, value);
      return parsed.value;
    }
    recordOnRoot(scope, { type: "signal_rejected", callId, signalId: signal.id, problem: parsed.error });
    root.emit({ type: "signal_rejected", name: signal.name, callId, message: parsed.error });
  }
  if (!isWaitOver(root.state, callId, options.now())) throw new Suspended(suspensionOf(waitOf(scope, call) as Wait));
  end();
  return undefined;
}
