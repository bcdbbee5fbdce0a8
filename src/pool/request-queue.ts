import { outcomeKey, requestKey, SESSION_STREAM, SLOT_PREFIX, slotKey } from "../core/session/keys.js";
import type { Log } from "../core/session/log.js";
import type { ErrorInfo, Outcome } from "../core/session/records.js";
import type { SummaryKeeper } from "../core/session/summary.js";
import { internalsOf, type Session } from "../core/session.js";
import { listLanes } from "../core/state/checkpoint.js";
import { nowOf } from "./clock.js";
import { recordLostLock } from "./lost-lock.js";
import { type Control, conflictOf, digestOf, identityOf, isStart, type Request, type Start } from "./request.js";
import { isFree, type LaneQueue, laneDueAt, planOf, startsAt, type Tries, type Waiting } from "./schedule.js";

// The queue is kept in the session's log, in numbered slots. The newest item of a slot says what it holds, and a slot
// that has been emptied is used again. So reading the queue costs its greatest length, however old the session is.
//
// A prompt for later is added to a long queue without reading it. For that, the summary names the next slot to use, an
// empty slot names the one to use after it, and each start in the queue is also listed under its id.

type Slot = { slot: number } & (Omit<Waiting, "seq"> | { tries: Tries } | { next?: number });

const LONG_QUEUE = 16;

/** How a request ended, where the lane's own records cannot say. */
export interface Ending {
  digest?: string;
  /** Of an operation that never began. */
  outcome?: Outcome;
  /** Why the lane refused it. It may be sent again, with other input too. */
  refusal?: ErrorInfo;
}

const loaded = new WeakMap<Session, Promise<RequestQueue>>();

/** What a session has been asked for and has yet to do, and how often each lane has been tried. */
export class RequestQueue {
  readonly lanes = new Map<string, LaneQueue>();
  /** The mailbox's rows whose requests need them no longer. */
  readonly rowsToRemove: string[] = [];
  /** Whether an outcome has been stored here, and so must be on disk before anyone hears of it. */
  hasNewOutcome = false;
  readonly #byKey = new Map<string, Waiting>();
  readonly #freeSlots: number[] = [];
  #slots = 0;
  #isLong = false;

  private constructor(
    private readonly session: Session,
    private readonly log: Log,
  ) {}

  get summary(): SummaryKeeper {
    return this.log.summary;
  }

  /** The time, by the pool's clock. */
  get now(): number {
    return nowOf(this.session);
  }

  /** The queue of an open session. That of a read-only one is as it was at the first call. */
  static of(session: Session): Promise<RequestQueue> {
    const queue = loaded.get(session) ?? new RequestQueue(session, internalsOf(session).log).#load();
    loaded.set(session, queue);
    return queue;
  }

  /** As the method, but a long queue is not read for a start. */
  static async knows(session: Session, request: Request): Promise<boolean> {
    const unread = isStart(request) && (await RequestQueue.#unread(session));
    if (!unread) return (await RequestQueue.of(session)).knows(request);
    return isRepeat(request, (await unread.#earlier(request)) ?? (await unread.log.get<Ending>(listedKey(request))));
  }

  /** Adds a prompt for later to a long queue that has not been read. False, with nothing done, if it needs `add`. */
  static async schedule(session: Session, request: Request, mailboxId?: string): Promise<boolean> {
    const at = startsAt({ request });
    const unread = at > nowOf(session) && (await RequestQueue.#unread(session));
    if (!unread || !isStart(request) || (await unread.#earlier(request))) return false;
    const { log, summary } = unread;
    const listed = await log.get<Pick<Waiting, "digest" | "mailboxId">>(listedKey(request));
    if (listed) return listed.digest === digestOf(request) && listed.mailboxId === mailboxId;

    const slot = summary.nextSlot as number;
    const { next } = (await log.get<{ next?: number }>(slotKey(slot))) ?? { next: slot + 1 };
    if (next === undefined || loaded.has(session)) return false;
    const first = Math.min(summary.current.dueAt ?? Infinity, isFree(summary.lanes.get(request.lane)) ? at : Infinity);
    summary.setPlan(() => ({ hasQueue: true, nextSlot: next, dueAt: first === Infinity ? undefined : first }));
    unread.#list(unread.#writeRequest(slot, request, mailboxId));
    return true;
  }

  /** A long queue that has not been read. It knows its lanes, and none of its requests. */
  static async #unread(session: Session): Promise<RequestQueue | undefined> {
    const { log } = internalsOf(session);
    if (log.summary.nextSlot === undefined || loaded.has(session)) return undefined;
    if (!log.summary.hasLanes) await listLanes(log);
    return new RequestQueue(session, log);
  }

  async #load(): Promise<this> {
    const { log, summary } = this;
    // A reader's summary may be out of date. It reads the lanes last, since a request passes from the queue to its lane.
    const items = summary.hasQueue || log.readOnly ? await log.latest(SLOT_PREFIX) : [];
    if (!summary.hasLanes) await listLanes(log);
    this.#isLong = summary.nextSlot !== undefined;
    for (const item of items.sort((a, b) => a.seq - b.seq)) {
      const slot = log.decode<Slot>(item);
      this.#slots = Math.max(this.#slots, slot.slot + 1);
      if ("request" in slot) this.#index(slot);
      else if ("tries" in slot) this.#lane(slot.tries.lane).tries = { ...slot.tries, slot: slot.slot };
      else this.#freeSlots.push(slot.slot);
    }
    return this;
  }

  /** Gives the session to a pool, whose plan its summary states from now on. */
  adopt(): void {
    const { summary, lanes } = this;
    summary.setPlan(() => ({
      ...planOf(summary, lanes, this.now),
      nextSlot: this.#isLong ? this.#nextSlot : undefined,
    }));
    this.log.writer.rewrite();
  }

  /** Every request that waits, oldest first. */
  get requests(): Request[] {
    return Array.from(this.#byKey.values(), ({ request }) => request);
  }

  /** When a lane next needs a worker. */
  dueAtOf(lane: string): number {
    return laneDueAt(this.summary, lane, this.lanes.get(lane), this.now);
  }

  /** The request of this identity, if it still waits. */
  find(request: Request): Waiting | undefined {
    return this.lanes.has(request.lane) ? this.#byKey.get(keyOf(request)) : undefined;
  }

  findStart(lane: string, runId: string): Waiting | undefined {
    return this.#byKey.get(requestKey(lane, "runId", runId));
  }

  /** Whether the session has had this very request before. Throws `id_conflict` if another had its identity. */
  async knows(request: Request): Promise<boolean> {
    const waiting = this.find(request);
    if (waiting && this.#overrules(request, waiting)) return false;
    return isRepeat(request, waiting ?? (await this.#earlier(request)));
  }

  /** Whether a try is under way with another answer to the same call. */
  isBeingTried(request: Request): boolean {
    const tries = this.lanes.get(request.lane)?.tries;
    return request.kind === "answer" && this.find(request) !== undefined && tries?.id !== undefined;
  }

  /** Adds a request, unless it is known. Its row in a mailbox is kept while it waits, and holds a prompt's text. */
  async add(request: Request, mailboxId?: string): Promise<void> {
    if (request.kind === "lockLost") {
      if (this.takeBack(request.lane, request.id)) await recordLostLock(this.session, request.lane);
    } else if (request.kind === "unstarted") this.#end(request, { outcome: request.outcome });
    else if (!(await this.knows(request))) this.#store(request, mailboxId);
    this.adopt();
    if (mailboxId === undefined) return;
    const waiting = this.find(request);
    if (waiting?.mailboxId !== mailboxId) this.rowsToRemove.push(mailboxId);
    else if (request.kind === "prompt") waiting.request = request;
  }

  /** Keeps why a request from the mailbox could not be added, for its sender to hear. */
  refuse(request: Request, mailboxId: string, refusal: ErrorInfo): void {
    this.log.writer.append(
      SESSION_STREAM,
      { type: "request_ended", timestamp: Date.now(), refusal },
      conflictKey(request),
    );
    this.rowsToRemove.push(mailboxId);
  }

  /** Why this very request was refused, if it was. */
  async refusalOf(request: Request): Promise<ErrorInfo | undefined> {
    const [conflict, own] = await Promise.all(
      [conflictKey(request), keyOf(request)].map((key) => this.log.get<Ending>(key)),
    );
    return conflict?.refusal ?? (own?.digest === digestOf(request) ? own.refusal : undefined);
  }

  /** Takes a request out of the queue, because it has had its effect or can have none. */
  finish(waiting: Waiting, ending?: Ending): void {
    const { request, slot, digest, mailboxId } = waiting;
    const lane = this.lanes.get(request.lane);
    if (!lane?.[kindOf(request)].delete(waiting)) return;
    this.#byKey.delete(keyOf(request));
    if (lane.earliest === waiting) lane.earliest = undefined;
    this.#isLong &&= this.#byKey.size > 0;
    this.#empty(request.lane, slot);
    if (ending) this.#end(request, { digest, ...ending });
    if (mailboxId !== undefined) this.rowsToRemove.push(mailboxId);
  }

  /** What is known of a request of this identity that no longer waits. */
  async #earlier(request: Request): Promise<Ending | undefined> {
    if (!isStart(request)) return this.log.get<Ending>(keyOf(request));
    const operation = this.summary.lanes.get(request.lane)?.operation;
    if (operation?.runId === request.runId) return { digest: operation.digest };
    return this.outcomeOf(request.lane, request.runId);
  }

  async outcomeOf(lane: string, runId: string): Promise<Ending | undefined> {
    const keys = [outcomeKey(lane, runId), requestKey(lane, "runId", runId)];
    const [ran, neverBegan] = await Promise.all(keys.map((key) => this.log.get<Ending>(key)));
    return ran ?? neverBegan;
  }

  /** Stores how a lane's tries stand. Undefined forgets them. */
  setTries(lane: string, tries: Omit<Tries, "lane"> | undefined): void {
    const old = this.lanes.get(lane)?.tries;
    if (tries) {
      const slot = old?.slot ?? this.#freeSlots.pop() ?? this.#slots++;
      this.#lane(lane).tries = { ...tries, lane, slot };
      this.#write({ slot, tries: { ...tries, lane } });
    } else if (old) {
      this.#lane(lane).tries = undefined;
      this.#empty(lane, old.slot);
    }
  }

  /** Counts a try that is about to begin. */
  countTry(lane: string, id: string): void {
    const { count = 0, problem, id: last, earlier } = this.lanes.get(lane)?.tries ?? {};
    this.setTries(lane, { count: count + 1, id, problem, earlier: last ? [...(earlier ?? []), last] : earlier });
  }

  /** Uncounts the try of this id, if it still counts. Says whether it was the lane's last. */
  takeBack(lane: string, id: string): boolean {
    const tries = this.lanes.get(lane)?.tries;
    const { count = 0, problem, earlier, id: last } = tries ?? {};
    if (last === id) this.setTries(lane, { count: count - 1, problem, earlier });
    else if (earlier?.includes(id)) {
      this.setTries(lane, { ...tries, count: count - 1, earlier: earlier.filter((other) => other !== id) });
    }
    return last === id;
  }

  /** A denial takes the place of an approval that no worker has been able to act on. */
  #overrules(request: Request, waiting: Waiting): boolean {
    const isDenial = request.kind === "answer" && !request.approved;
    const delay = this.lanes.get(request.lane)?.tries?.delay;
    return isDenial && waiting.digest !== digestOf(request) && waiting.seq <= (delay?.upTo ?? 0);
  }

  #store(request: Request<Start | Control>, mailboxId: string | undefined): void {
    const overruled = this.find(request);
    if (overruled) this.finish(overruled);
    const waiting = this.#writeRequest(this.#freeSlots.pop() ?? this.#slots++, request, mailboxId);
    this.#index(waiting);
    if (this.#isLong) this.#list(waiting);
    else if (this.#byKey.size >= LONG_QUEUE) for (const other of this.#byKey.values()) this.#list(other);
    this.#isLong ||= this.#byKey.size >= LONG_QUEUE;
  }

  #writeRequest(slot: number, request: Request<Start | Control>, mailboxId: string | undefined): Waiting {
    const entry = { slot, request, digest: digestOf(request), mailboxId };
    const stored = mailboxId !== undefined && request.kind === "prompt" ? { ...request, messages: [] } : request;
    return { ...entry, seq: this.#write({ ...entry, request: stored }) };
  }

  #list({ request, digest, mailboxId }: Waiting): void {
    if (!isStart(request)) return;
    this.log.writer.append(SESSION_STREAM, { type: "request_listed", digest, mailboxId }, listedKey(request));
  }

  get #nextSlot(): number {
    return this.#freeSlots.at(-1) ?? this.#slots;
  }

  #index(waiting: Waiting): void {
    this.#byKey.set(keyOf(waiting.request), waiting);
    const lane = this.#lane(waiting.request.lane);
    lane[kindOf(waiting.request)].add(waiting);
    if (lane.earliest && isStart(waiting.request) && startsAt(waiting) < startsAt(lane.earliest))
      lane.earliest = waiting;
  }

  #lane(name: string): LaneQueue {
    const lane = this.lanes.get(name) ?? { starts: new Set(), controls: new Set() };
    this.lanes.set(name, lane);
    return lane;
  }

  #empty(lane: string, slot: number): void {
    const { starts, controls, tries } = this.#lane(lane);
    if (starts.size + controls.size === 0 && !tries) this.lanes.delete(lane);
    this.#write({ slot, next: this.#nextSlot });
    this.#freeSlots.push(slot);
  }

  #write(slot: Slot): number {
    this.summary.touch();
    return this.log.writer.append(SESSION_STREAM, { type: "slot", ...slot }, slotKey(slot.slot));
  }

  #end(request: Request, ending: Ending): void {
    this.hasNewOutcome ||= ending.outcome !== undefined;
    this.log.writer.append(SESSION_STREAM, { type: "request_ended", timestamp: Date.now(), ...ending }, keyOf(request));
  }
}

/** Whether a request is the one that had its identity before. Throws `id_conflict` if that was another. */
function isRepeat(request: Request, earlier: Ending | undefined): boolean {
  if (!earlier || earlier.refusal) return false;
  if ((earlier.digest ?? digestOf(request)) === digestOf(request)) return true;
  throw conflictOf(request);
}

function listedKey({ lane, runId = "" }: Request): string {
  return requestKey(lane, "listed", runId);
}

const kindOf = (request: Request) => (isStart(request) ? "starts" : "controls");

function keyOf(request: Request): string {
  return requestKey(request.lane, ...identityOf(request));
}

function conflictKey(request: Request): string {
  return requestKey(request.lane, "conflict", `${digestOf(request)} ${request.sentAt} ${identityOf(request)[1]}`);
}
