import { setTimeout as sleep } from "node:timers/promises";
import { prepareStore } from "../../adapters/storage/postgres/migrate.js";
import { hashOf } from "../../adapters/storage/postgres/requests.js";
import { FORMAT, formatOf } from "../../adapters/storage/postgres/schema.js";
import { Server } from "../../adapters/storage/postgres/server.js";
import { explainFailure, postgresStorage } from "../../adapters/storage/postgres/storage.js";
import { BelayError, SessionError } from "../../core/ports/index.js";
import { openSession } from "../../core/session.js";
import type { Backend } from "../backend.js";
import { type Clock, withClock } from "../clock.js";
import { CHANGED } from "../notice.js";
import { startHeartbeat, workerUrl } from "./frozen.js";
import { JobLoop } from "./job-loop.js";
import { Jobs } from "./jobs.js";
import { PostgresMailbox } from "./mailbox.js";
import { DROP_LIMIT_MS, Peers } from "./peers.js";

/** How often a deletion tries to take a session that is held. */
const DROP_AGAIN_MS = 100;

/** What a worker adds to a client. */
export interface WorkerRole {
  frozenAfterMs: number;
  report(message: string, session?: string): void;
}

const explained = (thrown: unknown) => (thrown instanceof BelayError ? thrown : explainFailure(thrown));
const explain = (thrown: unknown) => Promise.reject(explained(thrown));

/** Connects to the pool of a store. It creates the tables if they are not there, and upgrades those of format 1. */
export async function openPostgresBackend(store: string, clock: Clock, role?: WorkerRole): Promise<Backend> {
  const url = role ? workerUrl(store, role.frozenAfterMs) : store;
  const report = (problem: unknown, session?: string) =>
    role?.report(typeof problem === "string" ? problem : explained(problem).message, session);
  const server = Server.hold(url);
  const closers: (() => unknown)[] = [() => server.release()];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };

  try {
    const { queue, channel } = await namesOf(server);
    const jobs = await Jobs.open(url, queue, role && report);
    const mailbox = new PostgresMailbox(server, jobs);
    const peers = new Peers(server, channel);
    closers.push(() => Promise.all([jobs.close(), mailbox.close(), peers.close()]));
    await peers.connect();
    if (role) closers.push(startHeartbeat(server, role.frozenAfterMs));

    const storage = postgresStorage(url);
    return {
      storage,
      clock,
      notices: peers,
      open: async (session) => withClock(await openSession(storage, session, { create: false }), clock),
      mailbox: {
        read: (session, except) => mailbox.read(session, except).catch(explain),
        remove: (ids) => mailbox.remove(ids).catch(explain),
        markSeen: (ids) => mailbox.markSeen(ids).catch(explain),
      },
      async send(session, request) {
        await mailbox.send(session, request).catch(explain);
        peers.tellAll({ kind: "mail", session });
      },
      work: (worker) => new JobLoop({ server, jobs, peers, clock, report }, worker),
      delete: (session, { idleSince } = {}) => remove(server, peers, session, idleSince).catch(explain),
      close,
    };
  } catch (thrown) {
    await close();
    throw explained(thrown);
  }
}

/**
 * Stores in different schemas of one database are different pools. Any role can listen to a channel whose name it
 * knows, so that name comes from a secret which only those who may read the store can have.
 */
async function namesOf(server: Server) {
  if ((await server.read(formatOf)) !== FORMAT) await prepareStore(server.url);
  const [[schema, secret] = []] = await server.read((connection) =>
    connection.query<[string, string]>(
      "SELECT relnamespace::regnamespace, secret FROM belay_pool, pg_class WHERE pg_class.oid = belay_pool.tableoid",
    ),
  );
  return { queue: `sessions_${hashOf(schema).slice(0, 16)}`, channel: `belay_${hashOf(schema, secret)}` };
}

async function remove(server: Server, peers: Peers, session: string, idleSince?: number): Promise<boolean> {
  let hasAsked = false;
  try {
    for (const began = performance.now(); ; await sleep(DROP_AGAIN_MS)) {
      const removed = await server.delete(session, idleSince).catch((error) => {
        if (!(error instanceof SessionError && error.code === "session_locked")) throw error;
        if (idleSince !== undefined) return false;
        if (performance.now() - began > DROP_LIMIT_MS) throw error;
      });
      if (removed) peers.publish(session, CHANGED);
      if (removed !== undefined) return removed;
      hasAsked = true;
      peers.tellAll({ kind: "drop", session });
    }
  } finally {
    if (hasAsked) peers.tellAll({ kind: "dropped", session });
  }
}
