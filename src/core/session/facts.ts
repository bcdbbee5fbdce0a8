import type { ContentBlock, Json, JsonObject } from "../ports/index.js";
import { factKey, factPrefix, SESSION_STREAM } from "./keys.js";
import type { Log } from "./log.js";
import type { CallInfo, StoredArguments } from "./records.js";

/** A call that was started, with the key that the outside system knows it by. */
export interface StartedCall extends CallInfo, StoredArguments {
  idempotencyKey: string;
}

/** What became of an uncertain call, and who said so. `content` is the result of one that was done. */
export interface Settlement {
  status: "done" | "not_run";
  content?: ContentBlock[];
  by?: string;
}

/** A call whose effect is unknown or, with `settled`, has been found out since. */
export interface UncertainCall extends StartedCall {
  /** Format 1 does not have it. */
  lane?: string;
  /** The steps whose effect is unknown, if the call has steps. */
  steps?: string[];
  settled?: Settlement;
}

/** Who holds a `once` key. Without `content`, the stored success, its effect is unknown. */
export interface Claim extends StartedCall {
  content?: ContentBlock[];
  /** There while the call is open. Format 1 and copies of a session do not have it. */
  lane?: string;
}

/** How far a call has got with one of its steps or waits. A wait is `started` until it is over. */
export interface Progress {
  /** The call that wrote this. A repeat of that call inherits it. */
  callId: string;
  status: "started" | "done" | "failed";
  /** What a step returned, a signal's value, or the message of a failure. */
  result?: Json;
  /** For a step, and how often it has started. */
  replay?: "never" | "safe";
  starts?: number;
  /** A failure that the tool handled and went on from, which a repeat must meet again. */
  isHandled?: true;
  /** For a wait. */
  wakeAt?: number;
}

interface FactValues {
  /** The session's name, under the empty name. */
  name: string;
  /** By entry id. */
  label: string;
  /** The application's own. */
  app: Json;
  /** What holds only on this machine, under the empty name. */
  config: JsonObject;
  /** By tool and key. */
  once: Claim;
  /** By call id. */
  uncertain: UncertainCall;
  /** By a call's idempotency key, and the step or wait. */
  step: Progress;
}

/** A value that belongs to the whole session. The newest wins, and null removes it. */
export interface Fact<Kind extends keyof FactValues = keyof FactValues> {
  kind: Kind;
  name: string;
  value: FactValues[Kind] | null;
}

export function writeFact<Kind extends keyof FactValues>(log: Log, { kind, name, value }: Fact<Kind>): void {
  if (kind === "name") log.summary.setName(value as string | null);
  log.writer.append(SESSION_STREAM, { type: "fact", timestamp: Date.now(), kind, name, value }, factKey(kind, name));
}

export async function readFact<Kind extends keyof FactValues>(log: Log, kind: Kind, name: string) {
  return (await log.get<Fact<Kind>>(factKey(kind, name)))?.value ?? undefined;
}

/** Every fact of a kind whose name starts with a prefix, by name, oldest first. */
export async function readFacts<Kind extends keyof FactValues>(log: Log, kind: Kind, namePrefix = "") {
  const items = (await log.latest(factPrefix(kind, namePrefix))).sort((a, b) => a.seq - b.seq);
  const facts = items.map((item) => log.decode<Fact<Kind>>(item));
  return new Map(facts.flatMap(({ name, value }) => (value === null ? [] : [[name, value] as const])));
}
