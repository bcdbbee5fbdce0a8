import { matches } from "../adapters/storage/catalogue.js";
import { check } from "../core/ports/check.js";
import {
  type CatalogueQuery,
  messageOf,
  type SessionInfo,
  type SessionSummary,
  type Storage,
  unwrap,
} from "../core/ports/index.js";
import { summaryOf } from "../core/session.js";
import { readSession } from "./reading.js";

// A store's catalogue, made whole. A session that has no entry, being of format 1 or in a store with no catalogue,
// has its summary read from its log. That is remembered until the session is next written.

/** A session in the catalogue. One that could not be read has `error`, and counts as idle. */
export interface Listed extends SessionInfo {
  summary: SessionSummary;
  error?: string;
}

export interface Page {
  sessions: Listed[];
  cursor?: string;
}

type Query = Omit<CatalogueQuery, "unsummarised">;

const PAGE = 500;
const READ_AT_ONCE = 16;
/** `updatedAt` is not exact, so a summary that was read this soon after it may have missed a write. */
const SETTLED_MS = 2000;
/** Starts the cursors that page through sessions without an entry, after those with one. */
const UNSUMMARISED = "unsummarised:";

const remembered = new WeakMap<Storage, Map<string, Listed>>();

/** A page of the sessions that match. It is full unless it is the last. */
export async function findSessions(storage: Storage, query: Query): Promise<Page> {
  if (!storage.catalogue) return scan(storage, query);
  const { prefix, limit } = query;
  const found: Listed[] = [];
  let isFirstPass = !query.cursor?.startsWith(UNSUMMARISED);
  let cursor = isFirstPass ? query.cursor : query.cursor?.slice(UNSUMMARISED.length) || undefined;
  while (found.length < limit) {
    const filter = isFirstPass ? query : { prefix, unsummarised: true as const };
    const page = unwrap(await storage.catalogue({ ...filter, cursor, limit: limit - found.length }));
    found.push(...(await summarise(storage, page.sessions)).filter((listed) => matches(listed, query)));
    cursor = page.cursor;
    if (cursor !== undefined) continue;
    if (!isFirstPass || !needsSecondPass(query)) return { sessions: found };
    isFirstPass = false;
    if (found.length === limit) return { sessions: found, cursor: UNSUMMARISED };
  }
  return { sessions: found, cursor: isFirstPass ? cursor : UNSUMMARISED + cursor };
}

/** Every session that matches, in the catalogue's order. */
export async function* allSessions(storage: Storage, filter: Omit<Query, "limit" | "cursor">): AsyncGenerator<Listed> {
  let cursor: string | undefined;
  do {
    const page = await findSessions(storage, { ...filter, cursor, limit: storage.catalogue ? PAGE : Infinity });
    yield* page.sessions;
    cursor = page.cursor;
  } while (cursor !== undefined);
}

/** No session of format 1 was given to a pool, so none is due. */
const needsSecondPass = ({ state, needsPerson }: Query) => state !== undefined || needsPerson === true;

/** The catalogue of a store that has only the seven methods. */
async function scan(storage: Storage, query: Query): Promise<Page> {
  const { prefix = "", limit, dueBy, cursor } = query;
  const all = unwrap(await storage.list());
  const ids = new Set(all.map(({ id }) => id));
  for (const id of remembered.get(storage)?.keys() ?? []) if (!ids.has(id)) remembered.get(storage)?.delete(id);

  const rank = (listed: Listed): Place => [
    dueBy === undefined ? -listed.updatedAt : (listed.summary.dueAt ?? 0),
    listed.id,
  ];
  const after = cursor === undefined ? undefined : placeOf(cursor);
  const inRange = all.filter(({ id }) => id.startsWith(prefix));
  const found = (await summarise(storage, inRange))
    .filter((listed) => matches(listed, query) && (!after || compare(rank(listed), after) > 0))
    .sort((a, b) => compare(rank(a), rank(b)));
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { sessions: found.slice(0, limit), cursor: last && JSON.stringify(rank(last)) };
}

type Place = [rank: number, id: string];

const compare = ([rank, id]: Place, [otherRank, otherId]: Place) =>
  rank - otherRank || Number(id > otherId) - Number(id < otherId);

function placeOf(cursor: string): Place {
  let place: unknown;
  try {
    place = JSON.parse(cursor);
  } catch {}
  check(Array.isArray(place), "The cursor is not one that this query gave.");
  return place as Place;
}

/** Gives each session its summary, and leaves out those that have been deleted meanwhile. */
async function summarise(storage: Storage, infos: (SessionInfo & { summary?: SessionSummary })[]): Promise<Listed[]> {
  const known = remembered.get(storage) ?? new Map<string, Listed>();
  remembered.set(storage, known);
  const listed = infos.map((info) => {
    if (info.summary) return info as Listed;
    return known.get(info.id)?.updatedAt === info.updatedAt ? known.get(info.id) : undefined;
  });
  const unread = infos.flatMap((info, at) => (listed[at] ? [] : [{ info, at }])).values();
  const work = async () => {
    for (const { info, at } of unread) {
      const isSettled = Math.abs(Date.now() - info.updatedAt) > SETTLED_MS;
      const read = await readListed(storage, info);
      listed[at] = read;
      if (read && isSettled) known.set(info.id, read);
    }
  };
  if (listed.includes(undefined)) {
    const release = storage.hold?.();
    await Promise.all(Array.from({ length: READ_AT_ONCE }, work)).finally(release);
  }
  return listed.filter((found) => found !== undefined);
}

async function readListed(storage: Storage, { id, updatedAt }: SessionInfo): Promise<Listed | undefined> {
  try {
    const summary = await readSession(storage, id, summaryOf);
    return summary && { id, updatedAt, summary };
  } catch (error) {
    const { code } = error as { code?: string };
    if (code !== "session_corrupt" && code !== "unsupported_format") throw error;
    return { id, updatedAt, summary: { state: "idle", needsPerson: false, body: "{}" }, error: messageOf(error) };
  }
}
