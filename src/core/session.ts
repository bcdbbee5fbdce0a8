import { acknowledge } from "./effects/sync.js";
import { check, checkFields } from "./ports/check.js";
import {
  AgentHarnessError,
  type Json,
  type JsonObject,
  type Message,
  type SessionSummary,
  type Storage,
  unwrap,
} from "./ports/index.js";
import { isObject } from "./ports/is-object.js";
import type { Entry, Settings } from "./session/entries.js";
import { EventBus } from "./session/events.js";
import { type Fact, readFact, readFacts, writeFact } from "./session/facts.js";
import { ENTRY_PREFIX, entryKey, LANE_PREFIX, laneOf, laneStream, SESSION_STREAM, treeStream } from "./session/keys.js";
import { idSource, Log } from "./session/log.js";
import type { CallInfo, LaneRecord, Outcome } from "./session/records.js";
import { findEntry, readBranch } from "./session/tree.js";
import { listLanes, MAIN, readOutcome, recoverLane } from "./state/checkpoint.js";
import { Claims } from "./state/claims.js";
import { Context } from "./state/context.js";
import type { Journal } from "./state/journal.js";
import { type LaneStatus, statusOf } from "./state/status.js";
import { summarise } from "./state/summarise.js";
import { type Exported, exportSession, importSession } from "./transfer/transfer.js";
import { checkName } from "./values/input.js";
import { clone, toJson } from "./values/json.js";

/** Which part of the log to read: one lane's or all, after a `seq`, and at most how many. */
export interface LogQuery {
  lane?: string;
  after?: number;
  limit?: number;
}

/** What the core and the pool need of a session, and its users do not. */
interface Internals {
  log: Log;
  events: EventBus;
  attached: boolean;
  /** The clock of the pool that opened it, which its harness has by default. */
  now(): number;
  claims?: Claims;
  /** The lanes that its harness has in memory. */
  journals?(): Journal[];
}

const internals = new WeakMap<Session, Internals>();

export function internalsOf(session: Session): Internals {
  const inner = internals.get(session);
  check(inner, "session must come from Session.open.");
  return inner;
}

let sessionOf: (storage: Storage, log: Log) => Session;

/** Opens a session and writes nothing. A new one, or one of format 1, gets its header with its first write. */
export async function openSession(storage: Storage, id: string, { readOnly = false, create = true }): Promise<Session> {
  const log = await Log.open(storage, id, readOnly, create);
  if (!readOnly && !log.isNew && !log.header?.summary) {
    await summarise(log).catch((error) => log.close().then(() => Promise.reject(error)));
  }
  return sessionOf(storage, log);
}

/** A session's summary, from its log. */
export async function summaryOf(session: Session): Promise<SessionSummary> {
  const { log } = internalsOf(session);
  if (log.readOnly && !log.header?.summary && !log.summary.hasLanes) await summarise(log);
  return log.summary.current;
}

/** Makes a harness the session's one writer. */
export function attach(session: Session) {
  const inner = internalsOf(session);
  if (inner.log.writer.failure) throw inner.log.writer.failure;
  check(!inner.attached, "This session has a harness already. Use its lanes, or close it and open the session again.");
  inner.attached = true;
  return Object.assign(inner, { detach: () => Object.assign(inner, { attached: false, claims: undefined }) });
}

/** A conversation tree, its lanes with their records, and its facts, all in one append-only log. */
export class Session {
  readonly id: string;
  /** Whether it held nothing when it was opened. */
  readonly isNew: boolean;
  readonly #storage: Storage;
  readonly #log: Log;
  readonly #events: EventBus;

  private constructor(storage: Storage, log: Log) {
    this.id = log.id;
    this.isNew = log.isNew;
    this.#storage = storage;
    this.#log = log;
    this.#events = new EventBus(log.writer);
    internals.set(this, { log, events: this.#events, attached: false, now: () => Date.now() });
  }

  /** Opens a session as its one writer, and creates it unless `create` is false. A reader can follow a live writer. */
  static async open(
    storage: Storage,
    id = idSource()(),
    options: { readOnly?: boolean; create?: boolean } = {},
  ): Promise<Session> {
    const { readOnly = false, create = true } = checkFields("Session.open", options, ["readOnly", "create"]);
    check(typeof storage?.open === "function", "Session.open takes a storage first, such as sqliteStorage(file).");
    checkName(id, "A session's id");
    // An adapter may ignore `create`, so a reader looks first.
    if (!create && !readOnly) await unwrap(await storage.open(id, { readOnly: true })).close();
    const session = await openSession(storage, id, { readOnly });
    if (session.isNew && !readOnly) {
      const log = session.#log;
      log.writer.rewrite();
      await log.writer.commit().catch((error) => log.close().then(() => Promise.reject(error)));
    }
    return session;
  }

  static {
    sessionOf = (storage, log) => new Session(storage, log);
  }

  /** Makes a new session from what `export` gave. If that is not whole and sound, nothing is left behind. */
  static async import(storage: Storage, id: string | undefined, source: AsyncIterable<Exported> | Iterable<Exported>) {
    if (id !== undefined) checkName(id, "A session's id");
    return new Session(storage, await importSession(storage, id ?? idSource()(), source));
  }

  /** The entries, facts and lanes, as plain JSON. Open operations, queues, records and the config stay behind. */
  export(): AsyncIterable<Exported> {
    return exportSession(this.#log);
  }

  /** Copies this session, or with `entryId` only the branch that ends there, and opens the copy. */
  async fork(options: { storage?: Storage; id?: string; entryId?: string } = {}) {
    const { storage = this.#storage, id, entryId } = checkFields("fork", options, ["storage", "id", "entryId"]);
    if (entryId !== undefined) await findEntry(this.#log, entryId);
    const config = await this.getConfig();
    const copy = await Session.import(storage, id, exportSession(this.#log, entryId));
    if (config) await copy.setConfig(config);
    return copy;
  }

  async getEntry(id: string): Promise<Entry | undefined> {
    return this.#log.get<Entry>(entryKey(String(id)));
  }

  /** The entries from the root to a leaf, by default the `main` lane's. */
  async getBranch(leafId?: string | null): Promise<Entry[]> {
    return readBranch(this.#log, await this.#leaf(leafId));
  }

  /** What a model would see at a leaf, by default the `main` lane's, and the settings that hold there. */
  async buildContext(leafId?: string | null): Promise<{ messages: Message[] } & Settings> {
    const context = await Context.load(this.#log, await this.#leaf(leafId));
    return { messages: [...context.messages], ...context.settings };
  }

  /** The tree's entries in the order written. `lane` is the lane that wrote them. */
  entries(query: LogQuery = {}): Promise<Entry[]> {
    return this.#scan(query, "entries");
  }

  /** The operation log, in the order written. */
  records(query: LogQuery = {}): Promise<LaneRecord[]> {
    return this.#scan(query, "records");
  }

  /** The lanes' names, or only of those with an open operation. */
  async lanes(options: { open?: boolean } = {}): Promise<string[]> {
    const { open } = checkFields("lanes", options, ["open"]);
    return [...(await listLanes(this.#log))].flatMap(([name, operation]) => (open && !operation ? [] : name));
  }

  /** Where a lane stands, as far as has been stored. */
  async status(lane = MAIN): Promise<LaneStatus> {
    const state = await recoverLane(this.#log, lane);
    if (!state) throw new AgentHarnessError("lane_not_found", `There is no lane ${JSON.stringify(lane)}.`);
    return statusOf(lane, state);
  }

  /**
   * The calls whose effect is unknown and that nobody has settled, oldest first. A reader cannot tell a call that
   * another process is running from one that a crash cut off, and lists both.
   */
  async uncertainCalls(): Promise<(CallInfo & { lane: string; steps?: string[] })[]> {
    const claims = internals.get(this)?.claims ?? (await Claims.load(this.#log, await listLanes(this.#log)));
    return clone(
      claims
        .unsettled()
        .map(({ lane = MAIN, callId, toolName, args, steps }) => ({ lane, callId, toolName, args, steps })),
    );
  }

  /** The outcome of an operation that has finished. */
  async getOutcome(runId: string, lane = MAIN): Promise<Outcome | undefined> {
    return (await readOutcome(this.#log, lane, runId))?.outcome;
  }

  getName(): Promise<string | undefined> {
    return readFact(this.#log, "name", "");
  }

  /** Names the session. Null removes the name. */
  async setName(name: string | null): Promise<void> {
    if (name !== null) checkName(name, "A session's name");
    await this.#set({ kind: "name", name: "", value: name });
  }

  /** Every label, by entry id. */
  async getLabels(): Promise<Record<string, string>> {
    return Object.fromEntries(await readFacts(this.#log, "label"));
  }

  /** Labels an entry. Null removes the label. */
  async setLabel(entryId: string, label: string | null): Promise<void> {
    if (label !== null) checkName(label, "A label");
    await findEntry(this.#log, entryId);
    await this.#set({ kind: "label", name: entryId, value: label });
  }

  getFact(name: string): Promise<Json | undefined> {
    return readFact(this.#log, "app", name);
  }

  /** Keeps a JSON value of your own with the session and its copies. Null removes it. */
  async setFact(name: string, value: unknown): Promise<void> {
    checkName(name, "A fact's name");
    await this.#set({ kind: "app", name, value: toJson(value) });
  }

  getConfig(): Promise<JsonObject | undefined> {
    return readFact(this.#log, "config", "");
  }

  /** Keeps what holds only where the session lives, such as a directory or a server. An export or import drops it. */
  async setConfig(config: JsonObject): Promise<void> {
    check(isObject(config), "The config must be an object.");
    await this.#set({ kind: "config", name: "", value: toJson(config) as JsonObject });
  }

  /** Releases the session. If it has a harness, close that instead. */
  close(): Promise<void> {
    return this.#log.close();
  }

  async #set(fact: Fact<"name" | "label" | "app" | "config">): Promise<void> {
    const { kind, name, value } = fact;
    writeFact(this.#log, fact);
    if (kind !== "config") this.#events.emit(MAIN, { type: "fact_update", kind, name, value });
    await acknowledge(this.#log.writer);
  }

  async #leaf(leafId: string | null | undefined): Promise<string | null> {
    return leafId === undefined ? (await this.status()).leafId : leafId;
  }

  async #scan<T>(query: LogQuery, wanted: "entries" | "records") {
    const { lane, after, limit = Number.POSITIVE_INFINITY } = checkFields(wanted, query, ["lane", "after", "limit"]);
    const found: T[] = [];
    const stream = lane === undefined ? undefined : (wanted === "entries" ? treeStream : laneStream)(lane);
    for await (const page of this.#log.pages({ stream, after })) {
      for (const item of page) {
        if (found.length >= limit) return found;
        if (item.stream === SESSION_STREAM || item.key?.startsWith(LANE_PREFIX)) continue;
        const isEntry = item.key?.startsWith(ENTRY_PREFIX) === true;
        if (isEntry !== (wanted === "entries")) continue;
        const body = this.#log.decode<T>(item);
        found.push(isEntry ? body : { id: `r${item.seq}`, lane: laneOf(item.stream), ...body });
      }
    }
    return found;
  }
}
