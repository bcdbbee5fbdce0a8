import type { AgentHarness } from "../core/harness.js";
import { AgentHarnessError } from "../core/ports/index.js";
import { Turns } from "../core/ports/turns.js";
import type { Session } from "../core/session.js";

/** A session's harness. `close` is called after the harness has closed, for whatever else was opened for it. */
export interface Equipped {
  harness: AgentHarness;
  close?(): unknown;
}

/** An open session, and the agent that its users share. */
export class OpenSession<Agent extends Equipped = Equipped> {
  /** There once `equip` has succeeded. */
  agent: Agent | undefined;
  /** There once closing has begun. */
  closed: Promise<void> | undefined;
  #equipping: Promise<Agent> | undefined;

  constructor(readonly session: Session) {}

  /** The agent, which the first caller makes. One that is ready only after the session has closed is closed too. */
  equip(make: (session: Session) => Promise<Agent>): Promise<Agent> {
    this.#equipping ??= make(this.session).then(async (agent) => {
      if (!this.closed) {
        this.agent = agent;
        return agent;
      }
      await agent.harness.close({ graceMs: 0 }).finally(() => agent.close?.());
      throw closedError();
    });
    return this.#equipping;
  }

  /** Closes it under all its users. Open runs stay resumable. A second call can only shorten the grace. */
  close(graceMs?: number): Promise<void> {
    const closing = this.agent?.harness.close({ graceMs }) ?? this.session.close();
    this.closed ??= closing.finally(() => this.agent?.close?.());
    return closing.catch(() => {}).then(() => this.closed);
  }
}

/** One user's share of an open session. */
export interface Lease<Agent extends Equipped = Equipped> {
  readonly open: OpenSession<Agent>;
  /** The last release closes the session, and gives running tools `graceMs`. A repeat can only shorten that. */
  release(graceMs?: number): Promise<void>;
}

/** Owns the open sessions of a front end or a pool. A session stays open while anyone has a lease on it. */
export class Leases<Agent extends Equipped = Equipped> {
  readonly #held = new Map<string, { open: OpenSession<Agent>; leases: Set<Lease<Agent>> }>();
  readonly #turns = new Turns();
  #isClosed = false;

  /** The session of an id, if it is open now. */
  find(id: string): OpenSession<Agent> | undefined {
    const open = this.#held.get(id)?.open;
    return open?.closed ? undefined : open;
  }

  /** Shares the session of an id, and calls `open` if it is not open yet. Without an id, `open` makes a new session. */
  acquire(id: string | undefined, open: () => Promise<Session>): Promise<Lease<Agent>> {
    return this.inTurn(id, async () => {
      if (this.#isClosed) throw closedError();
      const lease = this.#lease((id !== undefined && this.#held.get(id)?.open) || new OpenSession(await open()));
      if (!this.#isClosed) return lease;
      await lease.release(0);
      throw closedError();
    });
  }

  /** Does something to an id, such as a deletion or an import, after its earlier openings and closings. */
  inTurn<T>(id: string | undefined, change: () => Promise<T>): Promise<T> {
    if (id === undefined) return change();
    return this.#turns.run(id, async () => {
      const closed = this.#held.get(id)?.open.closed;
      if (closed) await closed.catch(() => {}).then(() => this.#held.delete(id));
      return change();
    });
  }

  /** Closes every session, and opens no more. */
  async closeAll(graceMs?: number): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(Array.from(this.#held.values(), ({ open }) => open.close(graceMs)));
    await this.#turns.settled();
  }

  #lease(open: OpenSession<Agent>): Lease<Agent> {
    const { id } = open.session;
    const held = this.#held.get(id) ?? { open, leases: new Set() };
    const release = async (graceMs?: number) => {
      held.leases.delete(lease);
      if (held.leases.size > 0) return;
      await open.close(graceMs).finally(() => this.#held.get(id) === held && this.#held.delete(id));
    };
    const lease = { open, release };
    held.leases.add(lease);
    this.#held.set(id, held);
    return lease;
  }
}

function closedError(): AgentHarnessError {
  return new AgentHarnessError("harness_closed", "The session was closed meanwhile. Open it again to go on.");
}
