import { Session, SessionError, type Storage } from "../entry/index.js";
import { Agent, type Equipment } from "./agent.js";
import type { Host } from "./host/host.js";
import { providerOf } from "./models.js";
import type { OpenParams } from "./protocol/declarations.js";
import { Stores } from "./stores.js";

/** What a server adds to each session that its host opens. */
export interface SessionOptions extends Omit<Equipment, "params"> {
  /** For whatever `session/open` leaves out. */
  defaults?: OpenParams;
  /** Has the last word on a session's equipment, once the session is open for writing. */
  prepare?(session: Session, equipment: Equipment): Promise<Equipment>;
}

/** A session that the host has open. A read-only one has no agent. */
export interface Opened {
  session: Session;
  storage: Storage;
  agent?: Agent;
}

/** The sessions that one host has open. */
export class Sessions {
  readonly stores: Stores;
  readonly #opened = new Map<string, Opened>();
  /** The last opening, import or deletion that was asked for under each id, while it lasts. */
  readonly #changing = new Map<string, Promise<unknown>>();
  readonly #closing = new Map<string, Promise<void>>();
  #isClosed = false;

  constructor(
    private readonly host: Host,
    private readonly options: SessionOptions,
    /** Resolves when the requests that have begun by now are answered. */
    private readonly answered: () => Promise<unknown>,
  ) {
    this.stores = new Stores(host, options.defaults?.store);
  }

  /** A session that is open, or will be once the requests before this one are done. */
  async get(id: string): Promise<Opened> {
    await this.#changing.get(id);
    const opened = this.#opened.get(id);
    if (opened) return opened;
    throw new SessionError("session_closed", `Session ${JSON.stringify(id)} is not open. Call session/open first.`);
  }

  /** Does something to the session of an id, after whatever was asked of it before. */
  inTurn<T>(id: string | undefined, change: () => Promise<T>): Promise<T> {
    if (id === undefined) return change();
    const changed = Promise.resolve(this.#changing.get(id)).then(async () => {
      await this.#closing.get(id)?.catch(() => {});
      return change();
    });
    const over: Promise<unknown> = changed
      .catch(() => {})
      .then(() => this.#changing.get(id) === over && this.#changing.delete(id));
    this.#changing.set(id, over);
    return changed;
  }

  open(given: OpenParams) {
    const params = withDefaults(given, this.options.defaults ?? {});
    const { sessionId, readOnly } = params;
    return this.inTurn(sessionId, async () => {
      if (sessionId !== undefined && this.#opened.has(sessionId)) {
        throw new SessionError("session_locked", `Session ${JSON.stringify(sessionId)} is open already.`);
      }
      const storage = await this.stores.get(params);
      const session = await Session.open(storage, sessionId, { readOnly });
      try {
        const { agent, suspended, problems } = readOnly
          ? { agent: undefined, suspended: await session.lanes({ open: true }), problems: [] }
          : await this.#equip(storage, session, params);
        this.#opened.set(session.id, { session, storage, agent });
        if (this.host.isGone) agent?.stopBeforeHostTools();
        if (this.#isClosed) await this.cut(session.id);
        return { sessionId: session.id, suspended, problems: problems.length > 0 ? problems : undefined };
      } catch (error) {
        await session.close().catch(() => {});
        // Nobody was told of a new id, so its session would only be litter.
        if (sessionId === undefined) await storage.delete(session.id);
        throw error;
      }
    });
  }

  /** Closing twice is harmless, and can shorten the grace. */
  async close(id: string, graceMs: number | undefined): Promise<void> {
    const close = async () => {
      const opened = this.#opened.get(id);
      if (opened) await this.#close(opened, graceMs);
    };
    if (!this.#changing.has(id)) return close();
    // A script that was piped in whole means the requests between its opening and its closing to be answered.
    const earlier = this.answered();
    return this.inTurn(id, () => (this.host.isGone ? earlier.then(close) : close()));
  }

  /** Interrupts a session's work before it returns, and leaves its runs resumable. */
  async cut(id: string): Promise<void> {
    const opened = this.#opened.get(id);
    if (opened) await this.#close(opened, 0).catch(() => {});
  }

  /** Called when the host can no longer be asked. */
  stopBeforeHostTools(): void {
    for (const { agent } of this.#opened.values()) agent?.stopBeforeHostTools();
  }

  async cutAll(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#opened.keys()].map((id) => this.cut(id)));
  }

  #close(opened: Opened, graceMs: number | undefined): Promise<void> {
    const { session, agent } = opened;
    const closed = agent ? agent.harness.close({ graceMs }) : session.close();
    const first = this.#closing.get(session.id);
    if (first) return closed.catch(() => {}).then(() => first);
    const closing = closed.finally(agent?.release).finally(() => {
      this.#opened.delete(session.id);
      this.#closing.delete(session.id);
    });
    this.#closing.set(session.id, closing);
    return closing;
  }

  async #equip(storage: Storage, session: Session, params: OpenParams) {
    const { extensions, tools, prepare } = this.options;
    const equipment = (await prepare?.(session, { params, extensions, tools })) ?? { params, extensions, tools };
    const keys = [params, ...(params.models ?? [])].flatMap(({ apiKey }) => apiKey || []);
    return Agent.create(this.host, storage, session, equipment, [...keys, ...(storage.secrets ?? [])]);
  }
}

/** The defaults for a model go with the default model's provider alone. */
function withDefaults(given: OpenParams, defaults: OpenParams): OpenParams {
  const { store: _, model, baseUrl, apiKey, headers, contextWindow, ...rest } = defaults;
  if (given.hostAdapters?.includes("model")) return { ...rest, ...given };
  const isSameModel = !given.model || !model || given.model === model;
  const isSameProvider = !given.model || !model || providerOf(given.model) === providerOf(model);
  const server = isSameProvider && given.baseUrl === undefined ? { baseUrl, apiKey, headers } : {};
  return { ...rest, model, ...server, ...(isSameModel && { contextWindow }), ...given };
}
