import { withDefaults } from "../agent/defaults.js";
import { discard } from "../agent/places.js";
import { SessionError } from "../core/ports/index.js";
import { Turns } from "../core/ports/turns.js";
import { Session } from "../core/session.js";
import { type Lease, Leases, type OpenSession } from "../pool/leases.js";
import { type Additions, HostAgent } from "./agent.js";
import type { Host } from "./host/host.js";
import type { OpenParams } from "./protocol/declarations.js";
import { Stores } from "./stores.js";

/** What a server adds to each session that its host opens. */
export interface SessionOptions extends Additions {
  /** For whatever `session/open` leaves out. */
  defaults?: OpenParams;
}

/** One host's leases on sessions. Its requests for one id take effect in the order sent. */
export class Sessions {
  readonly stores: Stores;
  readonly #leases = new Leases<HostAgent>();
  readonly #held = new Map<string, Lease<HostAgent>>();
  readonly #turns = new Turns();

  constructor(
    private readonly host: Host,
    private readonly options: SessionOptions,
    /** Resolves when the requests that have begun by now are answered. */
    private readonly answered: () => Promise<unknown>,
  ) {
    this.stores = new Stores(host, options.defaults?.store);
  }

  /** A session that is open, or will be once the requests before this one are done. A read-only one has no agent. */
  async get(id: string): Promise<OpenSession<HostAgent>> {
    const lease = await this.#turns.run(id, () => this.#held.get(id));
    if (lease) return lease.open;
    throw new SessionError("session_closed", `Session ${JSON.stringify(id)} is not open. Call session/open first.`);
  }

  isWriting(id: string): boolean {
    return this.#held.get(id)?.open.agent !== undefined;
  }

  /** Does something to the session of an id, after whatever was asked of it before. */
  inTurn<T>(id: string | undefined, change: () => Promise<T>): Promise<T> {
    return id === undefined ? change() : this.#turns.run(id, () => this.#leases.inTurn(id, change));
  }

  /** What the host declared, with the server's defaults. */
  complete(given: OpenParams): OpenParams {
    const { store: _, ...defaults } = this.options.defaults ?? {};
    return withDefaults(given, defaults, given.hostAdapters?.includes("model"));
  }

  open(given: OpenParams) {
    const params = this.complete(given);
    const { sessionId } = params;
    return sessionId === undefined ? this.#open(params) : this.#turns.run(sessionId, () => this.#open(params));
  }

  async #open(params: OpenParams) {
    const { sessionId, readOnly } = params;
    if (sessionId !== undefined && this.#leases.find(sessionId)) {
      throw new SessionError("session_locked", `Session ${JSON.stringify(sessionId)} is open already.`);
    }
    const storage = await this.stores.get(params);
    const lease = await this.#leases.acquire(sessionId, () =>
      Session.open(storage, sessionId, { readOnly, create: params.create }),
    );
    const { session } = lease.open;
    try {
      const create = () => HostAgent.create(this.host, storage, session, params, this.options);
      const hosted = readOnly ? undefined : await lease.open.equip(create);
      const suspended = hosted?.agent.suspended.map(({ name }) => name) ?? (await session.lanes({ open: true }));
      const skipped = hosted?.agent.problems.map(({ path, message }) => `${path}: ${message}`) ?? [];
      const problems = skipped.concat(hosted?.agent.missing() ?? []);
      this.#held.set(session.id, lease);
      if (this.host.isGone) hosted?.stopBeforeHostTools();
      return { sessionId: session.id, suspended, problems: problems.length > 0 ? problems : undefined };
    } catch (error) {
      await lease.release(0).catch(() => {});
      await discard(storage, session);
      throw error;
    }
  }

  /** Closing twice is harmless, and can shorten the grace. */
  async close(id: string, graceMs: number | undefined): Promise<void> {
    // A script that was piped in whole means the requests between its opening and its closing to be answered.
    const earlier = this.#held.has(id) ? undefined : this.answered();
    // The turn ends once closing has begun, since a tool that is finishing may still send requests.
    const { closed } = await this.#turns.run(id, async () => {
      if (this.host.isGone) await earlier;
      return { closed: this.#release(id, graceMs) };
    });
    await closed;
  }

  /** Interrupts a session's work before it returns, and leaves its runs resumable. */
  cut(id: string): Promise<void> {
    return this.#release(id, 0).catch(() => {});
  }

  cutAll(): Promise<void> {
    return this.#leases.closeAll(0);
  }

  /** Called when the host can no longer be asked. */
  stopBeforeHostTools(): void {
    for (const { open } of this.#held.values()) open.agent?.stopBeforeHostTools();
  }

  async #release(id: string, graceMs: number | undefined): Promise<void> {
    const lease = this.#held.get(id);
    await lease?.release(graceMs).finally(() => this.#held.get(id) === lease && this.#held.delete(id));
  }
}
