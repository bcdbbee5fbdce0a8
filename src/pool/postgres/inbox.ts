import { createHash } from "node:crypto";
import { AgentHarnessError, SessionError } from "../../core/ports/index.js";
import type { Outcome } from "../../core/session/records.js";
import { identityOf, type Request } from "../request.js";
import type { Database, Sql } from "./database.js";

// Only a session's writer can append to its log, so a request waits in this table until that log has its effect.
// Nothing is claimed, timed or retried here: pg-boss does that. A row stays on only to hold an outcome that the log
// cannot have. Text is stored as JSON or as a hash, because PostgreSQL's cannot hold NUL or a lone surrogate.

const CREATE = `
SELECT pg_advisory_xact_lock(${0x426c6180});
CREATE TABLE IF NOT EXISTS belay_requests (
  number bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  session text NOT NULL,
  session_hash text NOT NULL,
  run_hash text,
  identity_hash text UNIQUE,
  digest text NOT NULL,
  body text,
  attempts integer NOT NULL DEFAULT 0,
  problem text,
  outcome text,
  sent_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX IF NOT EXISTS belay_requests_waiting ON belay_requests (session_hash) WHERE outcome IS NULL;
CREATE INDEX IF NOT EXISTS belay_requests_by_run ON belay_requests (run_hash)`;

export const hashOf = (...parts: unknown[]) => createHash("sha256").update(JSON.stringify(parts)).digest("base64url");

/** Tells apart two requests with one identity. As in a lane, a prompt is known by its input alone. */
export const digestOf = (request: Request) => hashOf(request.kind === "prompt" ? request.messages : request);

/** A request that a worker has yet to finish with. */
export interface StoredRequest {
  number: string;
  request: Request;
  /** Deliveries that began and came to nothing. The one under way is counted in advance. */
  attempts: number;
  /** What went wrong last time, if the worker lived to tell. */
  problem?: string;
}

/** What the table holds about a run: a request that still waits, or an outcome. */
export interface Trace {
  runHash: string;
  digest: string;
  outcome: Outcome | null;
}

/** The requests of a store's sessions, in the order sent. */
export class Inbox {
  private constructor(private readonly db: Database) {}

  static async open(db: Database): Promise<Inbox> {
    const { rows } = await db.executeSql<{ found: unknown }>("SELECT to_regclass('belay_requests') AS found");
    if (!rows[0]?.found) await db.executeSql(CREATE);
    return new Inbox(db);
  }

  /** The schema that the table is in. */
  async schema(): Promise<string | undefined> {
    const sql = "SELECT relnamespace::regnamespace::text AS name FROM pg_class WHERE oid = 'belay_requests'::regclass";
    return (await this.db.executeSql<{ name: string }>(sql)).rows[0]?.name;
  }

  /** Every session that has a waiting request. */
  async sessions(): Promise<string[]> {
    const sql = "SELECT DISTINCT session FROM belay_requests WHERE outcome IS NULL";
    return (await this.db.executeSql<{ session: string }>(sql)).rows.map(({ session }) => JSON.parse(session));
  }

  /** Stores a request. False if it is there already. */
  async add(sql: Sql, session: string, request: Request, body: string): Promise<boolean> {
    const { lane, runId } = request;
    const [what, id] = identityOf(request);
    const digest = digestOf(request);
    const { rows } = await sql.executeSql<{ digest: string; added: boolean }>(
      `INSERT INTO belay_requests AS old (session, session_hash, run_hash, identity_hash, digest, body)
       VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (identity_hash) DO UPDATE SET digest = old.digest
       RETURNING digest, xmax = 0 AS added`,
      [
        JSON.stringify(session),
        hashOf(session),
        runId && hashOf(session, lane, runId),
        hashOf(session, lane, what, id),
        digest,
        body,
      ],
    );
    if (rows[0]?.digest === digest) return rows[0].added;
    const message = `Lane ${JSON.stringify(lane)} has been sent the ${what} ${JSON.stringify(id)} with other input.`;
    throw new AgentHarnessError("id_conflict", message);
  }

  /** A session's waiting requests, oldest first, but for the `known` ones. */
  async waiting(session: string, known: Iterable<string> = []): Promise<StoredRequest[]> {
    const { rows } = await this.db.executeSql<{ number: string; body: string; attempts: number; problem: string }>(
      `SELECT number::text, body, attempts, problem FROM belay_requests AS request
       WHERE session_hash = $1 AND outcome IS NULL AND number <> ALL ($2::bigint[]) ORDER BY request.number`,
      [hashOf(session), [...known]],
    );
    return rows.map(({ number, body, attempts, problem }) => {
      return { number, request: parse(body), attempts, problem: JSON.parse(problem) ?? undefined };
    });
  }

  /** Runs `work` if the session has a waiting request, and meanwhile keeps a deletion from taking that request away. */
  whileWaiting<T>(session: string, work: () => Promise<T>): Promise<T | undefined> {
    const pin = "SELECT 1 FROM belay_requests WHERE session_hash = $1 AND outcome IS NULL LIMIT 1 FOR KEY SHARE";
    return this.db.transaction(async (sql) =>
      (await sql.executeSql(pin, [hashOf(session)])).rows.length > 0 ? work() : undefined,
    );
  }

  /** Which of these sessions have a waiting request besides the `known` ones. */
  async withNews(sessions: string[], known: string[]): Promise<string[]> {
    const { rows } = await this.db.executeSql<{ session: string }>(
      `SELECT DISTINCT session FROM belay_requests
       WHERE session_hash = ANY ($1) AND outcome IS NULL AND number <> ALL ($2::bigint[])`,
      [sessions.map((session) => hashOf(session)), known],
    );
    return rows.map(({ session }) => JSON.parse(session));
  }

  async traces(runHashes: string[]): Promise<Trace[]> {
    const { rows } = await this.db.executeSql<{ run_hash: string; digest: string; outcome: string }>(
      "SELECT run_hash, digest, outcome FROM belay_requests WHERE run_hash = ANY ($1)",
      [runHashes],
    );
    return rows.map((row) => ({ runHash: row.run_hash, digest: row.digest, outcome: JSON.parse(row.outcome) }));
  }

  /** Sets the count of attempts. False if the request no longer waits. */
  async setAttempts(stored: StoredRequest, attempts: number, problem?: string): Promise<boolean> {
    const { rows } = await this.db.executeSql(
      "UPDATE belay_requests SET attempts = $2, problem = $3 WHERE number = $1 AND outcome IS NULL RETURNING 1",
      [stored.number, attempts, problem && JSON.stringify(problem)],
    );
    Object.assign(stored, { attempts, problem });
    return rows.length > 0;
  }

  /** Forgets a request whose effect is in the log, or that can have none. */
  async remove({ number }: StoredRequest): Promise<void> {
    await this.db.executeSql("DELETE FROM belay_requests WHERE number = $1 AND outcome IS NULL", [number]);
  }

  /**
   * Ends a request with an outcome of its own. One that misused a `runId` gives that name up. A worker that has lost
   * the session without knowing it changes nothing, once its successor has counted a delivery.
   */
  async settle({ number, attempts }: StoredRequest, outcome: Outcome): Promise<void> {
    await this.db.transaction((sql) =>
      sql.executeSql(
        `UPDATE belay_requests SET outcome = $3, body = NULL, problem = NULL,
           identity_hash = CASE WHEN $4 THEN NULL ELSE identity_hash END
         WHERE number = $1 AND attempts = $2 AND outcome IS NULL`,
        [number, attempts, JSON.stringify(outcome), outcome.error?.code === "id_conflict"],
      ),
    );
  }
}

const FORMAT = 1;
const MAX_BYTES = 64 * 2 ** 20;

/** A request as it is stored. */
export function bodyOf(request: Request): string {
  const body = JSON.stringify({ format: FORMAT, ...request });
  if (Buffer.byteLength(body) <= MAX_BYTES) return body;
  throw new AgentHarnessError("invalid_argument", "The input is over 64 MiB. Send less, or let a tool fetch it.");
}

function parse(body: string): Request {
  const { format, ...request } = JSON.parse(body);
  if (format === FORMAT) return request;
  throw new SessionError("unsupported_format", `A request has format ${format}, not ${FORMAT}. Upgrade Belay.`);
}
