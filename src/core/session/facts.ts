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
  settled?: Settlement;
}

/** Who holds a `once` key. Without `content`, the stored success, its effect is unknown. */
export interface Claim extends StartedCall {
  content?: ContentBlock[];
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
}

/** A value that belongs to the whole session. The newest wins, and null removes it. */
export interface Fact<Kind extends keyof FactValues = keyof FactValues> {
  kind: Kind;
  name: string;
  value: FactValues[Kind] | null;
}

export function writeFact<Kind extends keyof FactValues>(log: Log, { kind, name, value }: Fact<Kind>): void {
  log.writer.append(SESSION_STREAM, { type: "fact", timestamp: Date.now(), kind, name, value }, factKey(kind, name));
}

export async function readFact<Kind extends keyof FactValues>(log: Log, kind: Kind, name: string) {
  return (await log.get<Fact<Kind>>(factKey(kind, name)))?.value ?? undefined;
}

/** Every fact of a kind, by name, oldest first. */
export async function readFacts<Kind extends keyof FactValues>(log: Log, kind: Kind) {
  const items = (await log.latest(factPrefix(kind))).sort((a, b) => a.seq - b.seq);
  const facts = items.map((item) => log.decode<Fact<Kind>>(item));
  return new Map(facts.flatMap(({ name, value }) => (value === null ? [] : [[name, value] as const])));
}
