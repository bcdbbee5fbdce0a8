import { isPostgresUrl } from "../adapters/storage/postgres/url.js";
import { check } from "../core/ports/check.js";
import { AgentHarnessError, messageOf, type Storage } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { isSomethingMissing } from "../pool/deliver.js";
import type { Pool } from "../pool/pool.js";
import { HostAgent } from "./agent.js";
import { dataOf } from "./errors.js";
import type { Host } from "./host/host.js";
import type { POOL_METHODS } from "./protocol/pool-methods.js";
import type { ParamsOf } from "./protocol/table.js";
import type { SessionOptions, Sessions } from "./sessions.js";

/** A run whose agent cannot be had for this reason stays open, for a pool that can go on with it. */
const lacking = (message: string) => new AgentHarnessError("requirement_missing", message);

/** The one pool of a server, which asks the host for each session's agent. */
export class HostPool {
  /** The sessions that it holds. One has no agent while the host is asked for it. */
  readonly agents = new Map<string, HostAgent | undefined>();
  #pool: Promise<Pool> | undefined;
  #hasWorker = false;

  constructor(
    private readonly host: Host,
    private readonly sessions: Sessions,
    private readonly options: SessionOptions,
  ) {}

  /** The pool, once it has started. */
  get ready(): Promise<Pool> {
    const advice = "Call pool/start or pool/connect first.";
    return this.#pool ?? Promise.reject(new AgentHarnessError("harness_closed", `There is no pool. ${advice}`));
  }

  start({ store, hostAdapters, storagePaths, ...limits }: ParamsOf<(typeof POOL_METHODS)["pool/start"]>) {
    return this.#open(true, async () => {
      const { startPool } = await import("../pool/start.js");
      const storage = await this.sessions.stores.get({ store, hostAdapters, storagePaths });
      const url = hostAdapters?.includes("storage") ? undefined : (store ?? this.options.defaults?.store);
      return startPool({
        ...limits,
        store: url && isPostgresUrl(url) ? url : storage,
        harness: (session) => this.#equip(storage, session),
        onProblem: ({ message, session }) => this.host.notify("pool/problem", { message, sessionId: session }),
      });
    });
  }

  connect(store = this.options.defaults?.store) {
    return this.#open(false, async () => (await import("../pool/start.js")).connectPool(store ?? ""));
  }

  /** Closing twice is harmless, and can shorten the grace. */
  async close(graceMs?: number): Promise<void> {
    const starting = this.#pool;
    const pool = await starting?.catch(() => undefined);
    await pool?.close({ graceMs });
    if (this.#pool === starting) this.#pool = undefined;
  }

  /** Interrupts its sessions before it returns, and leaves their runs resumable. */
  interrupt(): void {
    for (const agent of this.agents.values()) agent?.harness.close({ graceMs: 0 }).catch(() => {});
  }

  /** A worker can do nothing without its host. A client can still be waited on. */
  async closeWorker(): Promise<void> {
    if (this.#hasWorker) await this.close(0).catch(() => {});
  }

  async #open(hasWorker: boolean, open: () => Promise<Pool>): Promise<void> {
    check(!this.#pool, "This server has a pool already. Close it, or start another server.");
    this.#hasWorker = hasWorker;
    this.#pool = open();
    await this.#pool.catch((error) => {
      this.#pool = undefined;
      throw error;
    });
  }

  async #equip(storage: Storage, session: Session) {
    const { host, options } = this;
    const sessionId = session.id;
    // The host tells sessions apart by their ids alone.
    if (this.sessions.isWriting(sessionId)) throw lacking("The host has a session of that id open, in another store.");
    const release = () => {
      this.agents.delete(sessionId);
      host.notify("pool/released", { sessionId });
    };
    this.agents.set(sessionId, undefined);
    try {
      const declared = this.sessions.complete(await host.ask("pool/agent", { sessionId }));
      const agent = await HostAgent.create(host, storage, session, { events: [], ...declared }, options);
      this.agents.set(sessionId, agent);
      if (host.isGone) this.interrupt();
      for (const { path, message } of agent.agent.problems) {
        host.notify("pool/problem", { message: `${path}: ${message}`, sessionId });
      }
      return { harness: agent.harness, close: release };
    } catch (thrown) {
      release();
      const saidByHost = new AgentHarnessError(dataOf(thrown).code as never, "");
      throw host.isGone || isSomethingMissing(saidByHost) ? lacking(messageOf(thrown)) : thrown;
    }
  }
}
