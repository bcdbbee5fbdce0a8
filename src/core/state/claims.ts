import {
  type Claim,
  readFact,
  readFacts,
  type Settlement,
  type StartedCall,
  type UncertainCall,
  writeFact,
} from "../session/facts.js";
import type { Log } from "../session/log.js";
import { CallHistory } from "./call-history.js";
import { recoverLane, unansweredStarts } from "./checkpoint.js";
import type { Operation } from "./state.js";

/** One call's exclusive hold on a `once` key, from before its intent until its result. */
export interface Hold {
  /** Resolves, when every earlier hold has been released, to what the session knows of the key. */
  claim: Promise<Claim | undefined>;
  key: string;
  write(claim: Claim | null): void;
  release(): void;
}

/** The calls of one tool by the keys under which a repeat finds them, for the first `size` that became uncertain. */
interface RepeatIndex {
  callIds: Map<string, string[]>;
  size: number;
}

const mayHaveRun = ({ settled }: UncertainCall) => settled?.status !== "not_run";

/** What keeps an effect from happening twice across a session's lanes: `once` keys, and uncertain calls. */
export class Claims {
  /** Each hears of every hold that must wait for an earlier one. */
  readonly onWait = new Set<() => void>();
  readonly #queues = new Map<string, Promise<unknown>>();
  readonly #uncertain = new Map<string, UncertainCall>();
  readonly #unsettled = new Set<string>();
  /** By tool, the id of each call that has been uncertain, oldest first. */
  readonly #byTool = new Map<string, string[]>();
  readonly #stillOpen = new Set<string>();
  readonly #indexes = new WeakMap<object, RepeatIndex>();

  private constructor(private readonly log: Log) {}

  /** `lanes` is what `listLanes` gave. What a crash cut off is uncertain at once, not only when its lane resumes. */
  static async load(log: Log, lanes: ReadonlyMap<string, Operation | null>): Promise<Claims> {
    const claims = new Claims(log);
    for (const call of (await readFacts(log, "uncertain")).values()) claims.#add(call);
    for (const [name, operation] of lanes) {
      const state = operation && !operation.suspension && (await recoverLane(log, name));
      for (const call of state ? unansweredStarts(name, state) : []) if (!claims.get(call.callId)) claims.#add(call);
      for (const call of state ? unansweredStarts(name, state, ["steps", "safe"]) : []) {
        const steps = (await CallHistory.load(log, call.idempotencyKey)).uncertainSteps();
        if (steps.length > 0 && !claims.get(call.callId)) claims.#add({ ...call, steps });
        if (claims.get(call.callId)) claims.#stillOpen.add(call.callId);
      }
    }
    return claims;
  }

  hold(toolName: string, key: string): Hold {
    const name = JSON.stringify([toolName, key]);
    const { log } = this;
    if (this.#queues.has(name)) for (const hear of this.onWait) hear();
    const turn = this.#queues.get(name) ?? Promise.resolve();
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const queue: Promise<unknown> = Promise.all([turn, released]).then(
      () => this.#queues.get(name) === queue && this.#queues.delete(name),
    );
    this.#queues.set(name, queue);
    return {
      key,
      claim: turn.then(() => readFact(log, "once", name)).then((claim) => claim && (this.#otherStart(claim) ?? claim)),
      write: (value) => writeFact(log, { kind: "once", name, value }),
      release,
    };
  }

  /** Gives up the `once` key of a call that has ended with no effect. */
  free(toolName: string, key: string): void {
    writeFact(this.log, { kind: "once", name: JSON.stringify([toolName, key]), value: null });
  }

  /** Whether an uncertain call has yet to get its result, and will go on with its steps when its lane resumes. */
  isStillOpen(callId: string): boolean {
    return this.#stillOpen.has(callId);
  }

  markEnded(callId: string): void {
    this.#stillOpen.delete(callId);
  }

  /** A call that is uncertain, or is settled and has yet to be repeated. */
  get(callId: string): UncertainCall | undefined {
    return this.#uncertain.get(callId);
  }

  /** The calls that nobody has settled, oldest first. */
  unsettled(): UncertainCall[] {
    return [...this.#uncertain.values()].filter((call) => !call.settled);
  }

  hasUncertain(toolName: string): boolean {
    return this.#byTool.has(toolName);
  }

  /**
   * The oldest uncertain call of a tool that has this key, preferring one that may have run. Each call's keys are worked
   * out once for each `tool`.
   */
  async findRepeated(tool: { name: string }, key: string, keysOf: (call: UncertainCall) => Promise<string[]>) {
    const index = this.#indexes.get(tool) ?? { callIds: new Map<string, string[]>(), size: 0 };
    this.#indexes.set(tool, index);
    const all = this.#byTool.get(tool.name) ?? [];
    for (let at = index.size; at < all.length; index.size = Math.max(index.size, ++at)) {
      const call = this.get(all[at] as string);
      for (const other of call ? await keysOf(call) : []) {
        index.callIds.set(other, [...(index.callIds.get(other) ?? []).filter((id) => this.get(id)), all[at] as string]);
      }
    }
    const matches = index.callIds.get(key)?.flatMap((callId) => this.get(callId) ?? []) ?? [];
    return matches.find(mayHaveRun) ?? matches[0];
  }

  /** A call and its approved repeat can both be uncertain. That one of them did not run says nothing of the other. */
  #otherStart({ callId, idempotencyKey }: StartedCall): UncertainCall | undefined {
    if (this.get(callId)?.settled?.status !== "not_run") return undefined;
    return this.#startsOf(idempotencyKey).find(mayHaveRun);
  }

  #startsOf(idempotencyKey: string): UncertainCall[] {
    return [...this.#uncertain.values()].filter((call) => call.idempotencyKey === idempotencyKey);
  }

  markUncertain(call: UncertainCall): void {
    this.#add(call);
    this.log.summary.setUncertain(this.#unsettled.size > 0);
    writeFact(this.log, { kind: "uncertain", name: call.callId, value: call });
  }

  /** Keeps what became of an uncertain call, for its next repeat to act on. */
  settle(callId: string, settled: Settlement): void {
    const call = this.get(callId);
    if (call) this.markUncertain({ ...call, settled });
  }

  /** Forgets an uncertain call once a repeat has taken its place, and with it the other starts that it stood for. */
  forget(callId: string): void {
    const call = this.get(callId);
    if (!call) return;
    for (const gone of this.#otherStart(call) ? [call] : this.#startsOf(call.idempotencyKey)) {
      this.#uncertain.delete(gone.callId);
      this.#unsettled.delete(gone.callId);
      writeFact(this.log, { kind: "uncertain", name: gone.callId, value: null });
    }
    this.log.summary.setUncertain(this.#unsettled.size > 0);
  }

  #add(call: UncertainCall): void {
    const ofTool = this.#byTool.get(call.toolName) ?? [];
    if (!this.get(call.callId)) ofTool.push(call.callId);
    this.#byTool.set(call.toolName, ofTool);
    this.#uncertain.set(call.callId, call);
    this.#unsettled[call.settled ? "delete" : "add"](call.callId);
  }
}
