import { type AgentHarness, AgentHarnessError, type Lane, type Outcome, type Session } from "../entry/core.js";
import { carryOn, deliver, laneOf, operationOf } from "./deliver.js";
import { MAX_STRIKES } from "./give-up.js";
import type { Host } from "./host.js";
import type { Letter } from "./inbox.js";
import { awaitsPerson, unstarted } from "./request.js";

/**
 * A death counts against every request that the worker had under way. With this many strikes a request is a suspect,
 * and a worker runs one suspect at a time. So the strikes that end a run are not earned by the company that it keeps.
 */
const SUSPECT_STRIKES = 2;
const SUSPECT_WAIT_SECONDS = 1;
const RETRY_SECONDS = 5;
/** A prompt behind a suspended run is looked at this often, in case that run is ended outside the pool. */
const RECHECK_SECONDS = 60;

/** What a courier needs of the held session. */
export interface Desk {
  session: Session;
  harness(): Promise<AgentHarness>;
  /** A delivery has ended, with an error if the session cannot go on. */
  ended(error?: unknown): void;
}

/** A letter, and where it stands on this worker. */
interface Entry {
  letter: Letter;
  /** The delivery under way, and the run that it moves. */
  flight?: { runId?: string; over: boolean; done: Promise<void> };
  /** It is not to be delivered for a while. */
  rest?: { seconds: number; until: number };
  /** The log has been searched for its outcome. */
  checked?: boolean;
  gone?: boolean;
}

/** Delivers one lane's requests: prompts one after another, and the rest at once. */
export class Courier {
  #entries: Entry[] = [];
  /** The lanes, this one's and its subagents', that have had a reply since the last delivery began. */
  readonly #replied = new Set<string>();

  constructor(
    private readonly host: Host,
    private readonly desk: Desk,
    private readonly lane: string,
  ) {}

  get numbers(): string[] {
    return this.#entries.flatMap(({ letter, gone }) => (gone ? [] : letter.number));
  }

  get flights(): Promise<void>[] {
    return this.#entries.flatMap(({ flight }) => flight?.done ?? []);
  }

  /** In how many seconds the lane needs a worker again, if no request comes before. */
  get dueIn(): number {
    const left = this.#entries.filter(({ gone }) => !gone);
    const rests = left.flatMap(({ rest }) => rest?.seconds ?? []);
    return rests.length === 0 && left.length > 0 ? RECHECK_SECONDS : Math.min(...rests);
  }

  /** When the first rest ends. */
  get wakeAt(): number {
    return this.#entries.reduce((first, { rest }) => Math.min(first, rest?.until ?? first), Infinity);
  }

  add(letter: Letter): void {
    this.#entries.push({ letter });
  }

  /** Starts every delivery that can start. One that ends meanwhile counts as under way until the next round. */
  async round(): Promise<void> {
    this.#tidy();
    const entries = this.#entries;
    if (entries.every(({ flight, rest }) => flight || rest)) return;
    const open = await operationOf(this.desk.session, this.lane);
    let current = entries.find(({ flight }) => flight?.runId)?.flight?.runId ?? open?.runId;
    // A run that began outside the pool and was cut off holds up the lane, and no request will move it.
    let stray = open && !awaitsPerson(open) && entries.every((e) => !e.flight && e.letter.request.runId !== open.runId);

    const isAbort = (entry: Entry) => Number(entry.letter.request.kind === "abort");
    for (const entry of entries.toSorted((a, b) => isAbort(b) - isAbort(a))) {
      const { request } = entry.letter;
      const { runId } = request;
      const busy = current !== undefined;
      const call = (lane: Lane) => deliver(lane, request, busy);
      if (entry.gone || entry.flight) continue;
      if (entry.rest) {
        if (!busy) return;
        stray = false;
      } else if (runId === undefined || runId === current || (request.kind === "prompt" && !busy)) {
        if (!(await this.#launch(entry, runId, call))) return;
        current ??= runId;
      } else if (request.kind !== "prompt") {
        if (request.kind === "abort") await this.#cancel(runId);
        await this.#remove(entry);
      } else if (stray) {
        stray = false;
        if (!(await this.#launch(entry, current, carryOn))) return;
      } else if (!entry.checked) {
        // A repeat of a finished prompt has no turn to wait for.
        entry.checked = true;
        if (await this.desk.session.getOutcome(runId, this.lane)) await this.#launch(entry, undefined, call);
      }
    }
  }

  /** A whole turn, from a reply to its last result, shows that the run is not what killed the workers. */
  async observe(type: "message_end" | "turn_end", lane: string): Promise<void> {
    if (lane !== this.lane && !lane.startsWith(`${this.lane}/`)) return;
    if (type === "message_end") this.#replied.add(lane);
    if (type === "message_end" || !this.#replied.has(lane)) return;
    this.release();
    for (const { letter, flight } of this.#entries) {
      if (flight && !flight.over && letter.strikes > 1) await this.host.inbox.setStrikes(letter, 1);
    }
  }

  /** Lets another suspect run on this worker. */
  release(): void {
    if (this.host.suspect === this) this.host.suspect = undefined;
  }

  #tidy(): void {
    this.#entries = this.#entries.filter(({ gone }) => !gone);
    for (const entry of this.#entries) {
      if (entry.flight?.over) entry.flight = undefined;
      if (entry.rest && entry.rest.until <= Date.now()) entry.rest = undefined;
    }
    if (this.flights.length === 0) this.release();
  }

  /** Ends a prompt that is still waiting for its turn. */
  async #cancel(runId: string): Promise<void> {
    const entry = this.#entries.find(
      ({ letter }) => letter.request.kind === "prompt" && letter.request.runId === runId,
    );
    if (entry && !(await this.desk.session.getOutcome(runId, this.lane))) await this.#settle(entry, unstarted(runId));
  }

  /** Counts a strike, and only then lets the application's code run. False if the lane must wait. */
  async #launch(entry: Entry, runId: string | undefined, call: (lane: Lane) => Promise<Outcome | undefined>) {
    const { host } = this;
    const { letter } = entry;
    if (host.graceMs !== undefined) return false;
    if (letter.strikes >= SUSPECT_STRIKES) {
      if (letter.strikes >= MAX_STRIKES || (host.suspect ?? this) !== this) {
        this.#rest(entry, SUSPECT_WAIT_SECONDS);
        return false;
      }
      host.suspect = this;
    }
    if (!(await host.inbox.setStrikes(letter, letter.strikes + 1))) {
      entry.gone = true;
      this.desk.ended();
      return false;
    }

    let lane: Lane;
    try {
      lane = await laneOf(await this.desk.harness(), this.lane);
    } catch (error) {
      await this.#retry(entry, error);
      return false;
    }
    this.#replied.clear();
    const land = (error?: unknown) => {
      flight.over = true;
      this.desk.ended(error);
    };
    const done = call(lane)
      .then(
        (outcome) => this.#delivered(entry, outcome),
        (error) => this.#refused(entry, error),
      )
      .then(() => land(), land);
    const flight = { runId, over: false, done };
    entry.flight = flight;
    return true;
  }

  async #delivered(entry: Entry, outcome: Outcome | undefined): Promise<void> {
    const { letter } = entry;
    if (outcome?.reason === "manual") return this.#retry(entry, "A worker's harness cannot be in manual drive.");
    if (outcome?.reason === "deferred") {
      await this.host.inbox.setStrikes(letter, 0);
      return this.#rest(entry, this.host.deferredPollSeconds);
    }
    // Whatever else was waiting on this run has news.
    for (const other of outcome ? this.#entries : []) other.rest = undefined;
    const wasStray = letter.request.kind === "prompt" && outcome?.runId !== letter.request.runId;
    await (wasStray ? this.host.inbox.setStrikes(letter, 0) : this.#remove(entry));
  }

  async #refused(entry: Entry, error: unknown): Promise<void> {
    if (!(error instanceof AgentHarnessError)) throw error;
    const { request } = entry.letter;
    const { session } = this.desk;
    if (error.code === "harness_closed") return this.#retry(entry, error);
    if (request.runId === undefined) {
      this.host.report(`Queued input was dropped. ${error.message}`, session.id);
      return this.#remove(entry);
    }
    // An open run that this worker cannot go on with, for want of a tool, say, may fare better on another.
    if (error.code !== "id_conflict" && (await operationOf(session, this.lane))) return this.#retry(entry, error);
    const { name, code } = error;
    await this.#settle(entry, unstarted(request.runId, { name, code, message: this.host.db.describe(error) }));
  }

  /** Leaves the strike standing, unless it was the worker's own drain that cut the delivery short. */
  async #retry(entry: Entry, error: unknown): Promise<void> {
    const { host } = this;
    const { letter } = entry;
    if (host.graceMs !== undefined) return void (await host.inbox.setStrikes(letter, letter.strikes - 1));
    const problem = host.db.describe(error);
    host.report(`Try ${letter.strikes} of ${MAX_STRIKES} failed. ${problem}`, this.desk.session.id);
    await host.inbox.setStrikes(letter, letter.strikes, problem);
    this.#rest(entry, letter.strikes < MAX_STRIKES ? RETRY_SECONDS : SUSPECT_WAIT_SECONDS);
  }

  #rest(entry: Entry, seconds: number): void {
    entry.rest = { seconds, until: Date.now() + seconds * 1000 };
  }

  async #remove(entry: Entry): Promise<void> {
    await this.host.inbox.remove(entry.letter);
    entry.gone = true;
  }

  async #settle(entry: Entry, outcome: Outcome): Promise<void> {
    await this.host.inbox.settle(entry.letter, outcome);
    entry.gone = true;
  }
}
