import { check, checkFields } from "../core/ports/check.js";
import type { Json, SessionSummary, Storage, Usage } from "../core/ports/index.js";
import { readFacts } from "../core/session/facts.js";
import type { CallInfo, Outcome } from "../core/session/records.js";
import { detailsOf } from "../core/session/summary.js";
import { internalsOf, type Session, summaryOf } from "../core/session.js";
import { clone } from "../core/values/json.js";
import type { Backend, Mailbox } from "./backend.js";
import { findSessions, type Listed } from "./catalogue.js";
import { nowOf, withClock } from "./clock.js";
import { topLaneOf } from "./heads.js";
import { laneState, openWaits, readSession, waitingRequests } from "./reading.js";
import { RequestQueue } from "./request-queue.js";

const DEFAULT_LIMIT = 100;
const MAX_LIMIT = 10_000;
const STATES = ["running", "waiting", "idle"];

/** Which page of a list to give. */
export interface PageQuery {
  /** Only sessions whose id starts with this. */
  prefix?: string;
  /** Default: 100. */
  limit?: number;
  /** From the last page of the same query. */
  cursor?: string;
}

export interface SessionsQuery extends PageQuery {
  state?: SessionSummary["state"];
}

/** A session in a list. */
export interface SessionListing {
  id: string;
  /** `waiting` is for a person, a signal or a time. */
  state: SessionSummary["state"];
  updatedAt: number;
  /** When a session that is waiting goes on by itself. */
  wakeAt?: number;
  /** Why a session that is waiting has suspended. Absent if only its queue waits. */
  reason?: Outcome["reason"];
  /** Of the last operation that ended. */
  lastStatus?: Outcome["status"];
  /** Of all its operations, as far as they had come when one last started, stopped or ended. */
  usage: Usage;
  /** Why it could not be read. */
  error?: string;
}

/** A call that needs a person. */
export interface PendingItem extends CallInfo {
  kind: "approval" | "signal" | "uncertain";
  sessionId: string;
  /** The lane to send the answer to. */
  lane: string;
  /** Why approval is asked for. */
  reason?: string;
  /** The name of the signal that is waited for, and what the tool has to say to whoever sends it. */
  name?: string;
  data?: Json;
  /** Why the last value that was sent did not fit. */
  rejected?: string;
  /** When it stops waiting, if it has a deadline. */
  expiresAt?: number;
  /** Which of an uncertain call's steps are uncertain. */
  steps?: string[];
}

/** A page of a store's sessions, newest first. */
export async function listSessions(storage: Storage, query: SessionsQuery = {}) {
  const { state } = checkFields("sessions", query, ["state", "prefix", "limit", "cursor"]);
  check(state === undefined || STATES.includes(state), `state must be one of ${STATES.join(", ")}.`);
  const { sessions, cursor } = await findSessions(storage, { ...checkPage(query), state });
  return { sessions: sessions.map(listingOf), ...(cursor !== undefined && { cursor }) };
}

export function listingOf({ id, updatedAt, summary, error }: Listed): SessionListing {
  const { wakeAt, reason, lastStatus, usage } = detailsOf(summary);
  const known = Object.entries({ wakeAt, reason, lastStatus, error }).filter(([, value]) => value !== undefined);
  return { id, state: summary.state, updatedAt, usage, ...Object.fromEntries(known) };
}

/**
 * Where a page of pending calls ended: in the catalogue's `page`, at the last of the sessions `seen` that were written
 * at `updatedAt`, after the call `after`. Answers move sessions about, so a count of items would skip some.
 */
interface PendingCursor {
  page?: string;
  updatedAt: number;
  seen: string[];
  after: string;
}

/** A page of what needs a person, in all of a store's sessions, the newest session first. */
export async function listPending({ storage, mailbox, clock }: Backend, query: PageQuery = {}) {
  const { prefix = "", limit, cursor } = checkPage(checkFields("pending", query, ["prefix", "limit", "cursor"]));
  const items: PendingItem[] = [];
  /** True if the page is full. */
  const take = async (id: string, after = "") => {
    const look = (session: Session) => pendingIn(withClock(session, clock), mailbox);
    const all = (await readSession(storage, id, look).catch(skipDamaged)) ?? [];
    items.push(...all.filter(({ callId }) => callId > after).slice(0, limit - items.length));
    return items.length === limit;
  };
  const pageOf = (place: Omit<PendingCursor, "after">): { items: PendingItem[]; cursor?: string } => {
    const json = JSON.stringify({ ...place, after: items.at(-1)?.callId });
    return { items, cursor: Buffer.from(json).toString("base64url") };
  };

  const start = cursor === undefined ? undefined : parseCursor(cursor, prefix);
  if (start && (await take(start.seen.at(-1) as string, start.after))) return pageOf(start);
  let { page, updatedAt = Infinity, seen = [] } = start ?? {};
  do {
    const found = await findSessions(storage, { prefix, needsPerson: true, limit: DEFAULT_LIMIT, cursor: page });
    for (const session of found.sessions) {
      if (start && (session.updatedAt > start.updatedAt || start.seen.includes(session.id))) continue;
      seen = session.updatedAt === updatedAt ? [...seen, session.id] : [session.id];
      updatedAt = session.updatedAt;
      if (await take(session.id)) return pageOf({ page, updatedAt, seen });
    }
    page = found.cursor;
    seen = [];
  } while (page !== undefined);
  return { items };
}

/** What needs a person in one session, by call id. A call whose answer is on its way is left out. */
export async function pendingIn(session: Session, mailbox: Mailbox | undefined): Promise<PendingItem[]> {
  const requests = await waitingRequests(session, mailbox);
  const sessionId = session.id;
  // A reader cannot tell a running call from one that was cut off. A pool soon resumes the second, and marks it.
  const marked =
    detailsOf(await summaryOf(session)).isPooled && (await readFacts(internalsOf(session).log, "uncertain"));
  const uncertain = (await session.uncertainCalls()).filter(({ callId }) => !marked || marked.has(callId));
  const lanes = new Set(uncertain.length > 0 ? await session.lanes() : []);
  const items = uncertain.map(
    (call): PendingItem => ({ kind: "uncertain", sessionId, ...call, lane: topLaneOf(call.lane, lanes) }),
  );
  const isAborted = (runId: string) => requests.some((request) => request.kind === "abort" && request.runId === runId);
  for (const [name, { ownerLane }] of (await RequestQueue.of(session)).summary.lanes) {
    // The questions of subagents and background calls are answered on the lane above them.
    const lane = ownerLane ?? name;
    const state = await laneState(session, name);
    if (!state || (state.operation && isAborted(state.operation.runId))) continue;
    for (const call of state.operation?.suspension?.pending ?? [])
      items.push({ kind: "approval", sessionId, lane, ...call });
    for (const { callId, toolName, args, name, data, rejected, wakeAt: expiresAt } of openWaits(
      state,
      nowOf(session),
    )) {
      items.push({ kind: "signal", sessionId, lane, callId, toolName, args, name, data, rejected, expiresAt });
    }
  }
  const answered = new Set(requests.map((request) => "callId" in request && request.callId));
  return clone(items)
    .filter(({ callId }) => !answered.has(callId))
    .sort((a, b) => (a.callId < b.callId ? -1 : 1));
}

/** One damaged session must not hide what the others wait for. */
function skipDamaged(error: { code?: string }): undefined {
  if (error.code !== "session_corrupt") throw error;
}

function checkPage({ prefix, limit = DEFAULT_LIMIT, cursor }: PageQuery) {
  check(prefix === undefined || typeof prefix === "string", "prefix must be a string.");
  check(cursor === undefined || typeof cursor === "string", "cursor must be the string that the last page gave.");
  check(
    Number.isInteger(limit) && limit >= 1 && limit <= MAX_LIMIT,
    `limit must be a whole number from 1 to ${MAX_LIMIT}.`,
  );
  return { prefix, limit, cursor };
}

/** A cursor comes from outside, so it must not lead past the prefix. */
function parseCursor(cursor: string, prefix: string): PendingCursor {
  let place: PendingCursor | undefined;
  try {
    place = JSON.parse(Buffer.from(cursor, "base64url").toString());
  } catch {}
  const id = Array.isArray(place?.seen) && place.seen.at(-1);
  const isSound = typeof id === "string" && id.startsWith(prefix) && typeof (place?.page ?? "") === "string";
  check(place && isSound, "The cursor is not one that this query gave.");
  return place;
}
