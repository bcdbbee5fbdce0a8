import { type Claim, readFact, readFacts, type StartedCall, writeFact } from "../session/facts.js";
import type { Log } from "../session/log.js";
import { recoverLane, unansweredStarts } from "./recovery.js";
import type { Operation } from "./state.js";

/** One call's exclusive hold on a `once` key, from before its intent until its result. */
export interface Hold {
  /** Resolves, when every earlier hold has been released, to what the session knows of the key. */
  claim: Promise<Claim | undefined>;
  write(claim: Claim | null): void;
  release(): void;
}

/** What keeps an effect from happening twice across a session's lanes: `once` keys, and uncertain calls. */
export class Claims {
  readonly #queues = new Map<string, Promise<unknown>>();

  private constructor(
    private readonly log: Log,
    private readonly uncertain: Map<string, StartedCall>,
  ) {}

  /** `lanes` is what `listLanes` gave. What a crash cut off is in doubt at once, not only when its lane resumes. */
  static async load(log: Log, lanes: ReadonlyMap<string, Operation | null>): Promise<Claims> {
    const uncertain = await readFacts(log, "uncertain");
    for (const [name, operation] of lanes) {
      const state = operation && !operation.suspension && (await recoverLane(log, name));
      for (const call of state ? unansweredStarts(state) : []) uncertain.set(call.callId, call);
    }
    return new Claims(log, uncertain);
  }

  hold(toolName: string, key: string): Hold {
    const name = JSON.stringify([toolName, key]);
    const { log } = this;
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
      claim: turn.then(() => readFact(log, "once", name)),
      write: (value) => writeFact(log, { kind: "once", name, value }),
      release,
    };
  }

  /** The calls of a tool whose effect is unknown. */
  uncertainCalls(toolName: string): StartedCall[] {
    return [...this.uncertain.values()].filter((call) => call.toolName === toolName);
  }

  markUncertain(call: StartedCall): void {
    this.uncertain.set(call.callId, call);
    writeFact(this.log, { kind: "uncertain", name: call.callId, value: call });
  }

  /** Forgets an uncertain call, once it is explained or a repeat has taken its place. */
  resolve(callId: string): void {
    if (this.uncertain.delete(callId)) writeFact(this.log, { kind: "uncertain", name: callId, value: null });
  }
}
