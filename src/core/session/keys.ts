// The names of streams and keys. Every key ends in a slash, so that no key is a prefix of another.

export const FORMAT = 2;
/** The header: the format, and the summary. */
export const FORMAT_KEY = "format/";
/** Holds the header, the facts and a pool's queue. Everything else is in one of its lane's two streams. */
export const SESSION_STREAM = "session";
export const LANE_PREFIX = "lane/";
export const ENTRY_PREFIX = "entry/";
export const FACT_PREFIX = "fact/";
export const OUTCOME_PREFIX = "run/";
export const SLOT_PREFIX = "slot/";

/** Any text as a part of a name: well formed, and without slashes or control characters. */
function part(text: string): string {
  return text.replace(/[%/\p{Cc}\p{Cs}]/gu, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A lane's records and checkpoints. */
export const laneStream = (lane: string) => LANE_PREFIX + part(lane);
/** The entries that a lane wrote. They stand apart so that loading a context reads nothing else. */
export const treeStream = (lane: string) => `tree/${part(lane)}`;
export const checkpointKey = (lane: string) => `${laneStream(lane)}/`;
export const entryKey = (id: string) => `${ENTRY_PREFIX}${part(id)}/`;
export const outcomeKey = (lane: string, runId: string) => `${OUTCOME_PREFIX}${part(lane)}/${part(runId)}/`;
export const queuedKey = (lane: string, id: string) => `queued/${part(lane)}/${part(id)}/`;
/** A place in a pool's queue. */
export const slotKey = (slot: number) => `${SLOT_PREFIX}${slot}/`;
/** How a request to a pool ended. */
export const requestKey = (lane: string, what: string, id: string) =>
  `request/${[lane, what, id].map(part).join("/")}/`;
export const signalKey = (lane: string, id: string) => `signal/${part(lane)}/${part(id)}/`;
export const factPrefix = (kind: string, name: string) => `${FACT_PREFIX}${kind}/${part(name)}`;
export const factKey = (kind: string, name: string) => `${factPrefix(kind, name)}/`;

/** The lane that a stream belongs to. */
export function laneOf(stream: string): string {
  return stream.slice(stream.indexOf("/") + 1).replace(/%(.{4})/g, (_, hex) => String.fromCharCode(Number(`0x${hex}`)));
}

/** The lane of a background call, or of the subagent that a call starts. */
export const childLane = (lane: string, callId: string) => `${lane}/${callId}`;
