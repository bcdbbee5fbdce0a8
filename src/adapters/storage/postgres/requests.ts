import { createHash } from "node:crypto";
import { checksumOf, seedOf } from "../checksum.js";
import { scalars, sessionIds, texts } from "./arrays.js";
import type { Connection } from "./connection.js";
import { creating, hash } from "./schema.js";
import { rowChecksum } from "./session-log.js";

// Only a session's writer can append to its log, so what a pool is sent waits in `belay_requests` until that writer
// has taken it. A request belongs to its session's row, and is deleted with it.

export const hashOf = (...parts: unknown[]) => createHash("sha256").update(JSON.stringify(parts)).digest("base64url");

/** A request to store. Of those to one session that share an `identity`, only the first is. */
export interface NewRequest {
  session: string;
  identity: string;
  body: string;
  /** Whether to create the session if it does not exist. */
  create: boolean;
}

const CREATE_SESSIONS = {
  name: "belay_create_sessions",
  text: `WITH ${creating(`(SELECT *, ${hash("id")} AS id_hash FROM unnest($1::text[], $2::integer[]) AS q (id, checksum))`)} SELECT`,
};

const INSERT = {
  name: "belay_send",
  text: `WITH sent AS (
    SELECT number, q.* FROM unnest($1::text[], $2::text[], $3::text[], $4::integer[])
      WITH ORDINALITY AS q (id, identity, body, checksum, at),
    LATERAL (SELECT number FROM belay_sessions WHERE id_hash = ${hash("q.id")} FOR KEY SHARE) session
  ), added AS (
    INSERT INTO belay_requests (session, identity, body, checksum) SELECT number, identity, body, checksum FROM sent
    ON CONFLICT (session, identity) DO NOTHING
  ) SELECT at FROM sent`,
};

export const requestChecksum = (session: string, body: string) => checksumOf(seedOf(session), body);

/** The two statements that store requests, in order. The second gives the place, from 1, of each whose session exists. */
export function storing(requests: NewRequest[]): Parameters<Connection["transaction"]>[0] {
  const ids = sessionIds(requests.map(({ session }) => session));
  const empty = scalars(requests.map(({ session, create }) => (create ? rowChecksum(seedOf(session), 0, 0) : null)));
  const identities = texts(requests.map(({ identity }) => identity));
  const checksums = scalars(requests.map(({ session, body }) => requestChecksum(session, body)));
  return [
    [CREATE_SESSIONS, [ids, empty]],
    [INSERT, [ids, identities, texts(requests.map(({ body }) => body)), checksums]],
  ];
}
