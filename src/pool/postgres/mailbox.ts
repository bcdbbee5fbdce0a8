import { batched } from "../../adapters/storage/batched.js";
import { byInput, texts } from "../../adapters/storage/postgres/arrays.js";
import { Connection, isRefusalOfRow } from "../../adapters/storage/postgres/connection.js";
import { Reconnecting } from "../../adapters/storage/postgres/reconnecting.js";
import { hashOf, type NewRequest, requestChecksum, storing } from "../../adapters/storage/postgres/requests.js";
import { FORMAT, formatOf, hash, NO_SYNC } from "../../adapters/storage/postgres/schema.js";
import { Server } from "../../adapters/storage/postgres/server.js";
import { refusals } from "../../adapters/storage/refusals.js";
import type { Mailbox, MailboxRow, WorkerMailbox } from "../backend.js";
import { conflictOf, digestOf, identityOf, type Request } from "../request.js";
import type { Jobs } from "./jobs.js";

const OF_SESSION = `session = (SELECT number FROM belay_sessions WHERE id_hash = ${hash("q.id")})`;

const READ = {
  name: "belay_read_requests",
  text: `SELECT at, request.* FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS q (id, known, at), LATERAL (
    SELECT number, body, checksum FROM belay_requests
    WHERE ${OF_SESSION} AND known IS NULL
    UNION ALL SELECT number, body, checksum FROM belay_requests
    WHERE ${OF_SESSION} AND known IS NOT NULL AND NOT seen AND number <> ALL (known::bigint[]) ORDER BY number
  ) request`,
};
type Row = [at: number, number: number, body: string, checksum: number];

/** The requests that were there first, where they differ from those just sent. */
const RIVALS = {
  name: "belay_rivals",
  text: `SELECT at, body FROM unnest($1::text[], $2::text[], $3::integer[]) WITH ORDINALITY AS q (id, identity, checksum, at),
    LATERAL (SELECT body FROM belay_requests r WHERE ${OF_SESSION} AND r.identity = q.identity AND r.checksum <> q.checksum LIMIT 1) rival`,
};

// Neither needs a sync: if it is lost, the session is merely looked at once more.
const REMOVE = {
  name: "belay_remove_requests",
  text: `WITH removed AS (DELETE FROM belay_requests WHERE number = ANY ($1::bigint[])) ${NO_SYNC}`,
};
const MARK_SEEN = {
  name: "belay_see_requests",
  text: `WITH marked AS (UPDATE belay_requests SET seen = true WHERE number = ANY ($1::bigint[]) AND NOT seen) ${NO_SYNC}`,
};

/** The table of requests, for all of a process's sessions at once. */
export class PostgresMailbox implements WorkerMailbox {
  readonly #writer: Reconnecting<{ connection: Connection }>;

  constructor(
    private readonly server: Server,
    private readonly jobs: Jobs,
  ) {
    this.#writer = new Reconnecting(async () => ({ connection: await Connection.open(server.url) }));
  }

  /** Stores a request and its job, both or neither. */
  async send(session: string, request: Request): Promise<void> {
    const create = request.kind === "prompt";
    const identity = hashOf(session, request.lane, ...identityOf(request));
    const row = { session, identity, body: JSON.stringify(request), create };
    let stored = await this.#send(row);
    // The session was deleted between the statement that would have created it and the next.
    if (!stored && create) stored = await this.#send(row);
    if (!stored) throw refusals.notFound(session, this.#writer.current?.connection.place ?? "the store");
    if (stored.rival && digestOf(JSON.parse(stored.rival)) !== digestOf(request)) throw conflictOf(request);
  }

  async read(session: string, except?: readonly string[]): Promise<MailboxRow[]> {
    return (await this.#rows({ session, except })).map((row) => decode(session, row));
  }

  readonly remove = this.#changing(REMOVE);
  readonly markSeen = this.#changing(MARK_SEEN);

  async close(): Promise<void> {
    await this.#writer.close();
  }

  readonly #send = batched<NewRequest, { rival?: string } | undefined>(
    async (rows) => {
      const rivalParameters = [
        texts(rows.map(({ session }) => JSON.stringify(session))),
        texts(rows.map(({ identity }) => identity)),
        `{${rows.map(({ session, body }) => requestChecksum(session, body))}}`,
      ];
      const sessions = rows.map(({ session }) => session);
      const [, found = [], rivals = []] = await this.jobs.sendWithin(sessions, (insertJobs) =>
        this.#writer.use(({ connection }) =>
          connection.transaction([...storing(rows), [RIVALS, rivalParameters], insertJobs]),
        ),
      );
      const [exists, rivalAt] = [new Set(found.flat()), new Map(rivals as [number, string][])];
      return rows.map((_, at) => (exists.has(at + 1) ? { rival: rivalAt.get(at + 1) } : undefined));
    },
    { bytes: ({ body }) => body.length, divisible: isRefusalOfRow },
  );

  readonly #rows = batched<{ session: string; except?: readonly string[] }, Row[]>(
    async (reads) => {
      return byInput(reads, await this.server.read((connection) => connection.query<Row>(READ, readValues(reads))));
    },
    { divisible: isRefusalOfRow },
  );

  #changing(statement: typeof REMOVE) {
    const change = batched<readonly string[]>(
      async (ids) => void (await this.#writer.use(({ connection }) => connection.query(statement, [`{${ids}}`]))),
      { divisible: isRefusalOfRow },
    );
    return async (ids: readonly string[]) => (ids.length > 0 ? change(ids) : undefined);
  }
}

function readValues(reads: { session: string; except?: readonly string[] }[]) {
  const known = reads.map(({ except }) => (except ? `"{${except}}"` : "NULL"));
  return [texts(reads.map(({ session }) => JSON.stringify(session))), `{${known}}`];
}

function decode(session: string, [, number, body, checksum]: Row): MailboxRow {
  if (checksum !== requestChecksum(session, body)) throw refusals.corrupt(session, "a request fails its checksum");
  return { id: `${number}`, request: JSON.parse(body) };
}

/** A store's mailbox for a reader outside the pool. It needs no pg-boss, and neither creates nor upgrades a table. */
export function readOnlyMailbox(url: string): Mailbox {
  async function read(connection: Connection, session: string): Promise<MailboxRow[]> {
    if ((await formatOf(connection)) !== FORMAT) return [];
    const rows = await connection.query<Row>(READ, readValues([{ session }]));
    return rows.map((row) => decode(session, row));
  }
  return {
    read(session) {
      const server = Server.hold(url);
      return server.read((connection) => read(connection, session)).finally(() => server.release());
    },
  };
}
