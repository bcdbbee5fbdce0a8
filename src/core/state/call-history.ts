import { type Progress, readFacts, writeFact } from "../session/facts.js";
import type { Log } from "../session/log.js";

/**
 * The steps and waits that a call has been through. They are stored under its idempotency key, so the call finds them
 * when it runs again, and so does a repeat of it.
 */
export class CallHistory {
  constructor(
    private readonly log: Log,
    private readonly idempotencyKey: string,
    private readonly entries = new Map<string, Progress>(),
  ) {}

  static async load(log: Log, idempotencyKey: string): Promise<CallHistory> {
    const prefix = `${idempotencyKey} `;
    const facts = await readFacts(log, "step", prefix);
    return new CallHistory(
      log,
      idempotencyKey,
      new Map(Array.from(facts, ([name, one]) => [name.slice(prefix.length), one])),
    );
  }

  get(key: string): Progress | undefined {
    return this.entries.get(key);
  }

  set(key: string, value: Progress | null): void {
    if (value) this.entries.set(key, value);
    else this.entries.delete(key);
    writeFact(this.log, { kind: "step", name: `${this.idempotencyKey} ${key}`, value });
  }

  get isEmpty(): boolean {
    return this.entries.size === 0;
  }

  /** Whether a repeat must inherit it: a step has taken effect or may have, or a signal has been consumed. */
  get hasEffect(): boolean {
    return [...this.entries.values()].some(({ status, replay, result }) =>
      replay ? status !== "failed" || replay === "safe" : result !== undefined,
    );
  }

  /** The names of the steps that are done, and that another call took. */
  inheritedSteps(callId: string): string[] {
    return this.#steps().flatMap(([name, step]) => (step.status === "done" && step.callId !== callId ? name : []));
  }

  /** The names of the steps that started, have no result, and must not simply start again. */
  uncertainSteps(): string[] {
    return this.#steps().flatMap(([name, { status, replay }]) =>
      status === "started" && replay === "never" ? name : [],
    );
  }

  /** Notes that the tool has gone on from the failures so far. */
  markFailuresHandled(): void {
    for (const [key, one] of this.entries)
      if (one.status === "failed" && !one.isHandled) this.set(key, { ...one, isHandled: true });
  }

  clear(): void {
    for (const key of [...this.entries.keys()]) this.set(key, null);
  }

  #steps(): [name: string, Progress][] {
    return [...this.entries].flatMap(([key, one]) =>
      key.startsWith(stepKey("")) ? [[key.slice(stepKey("").length), one]] : [],
    );
  }
}

export const stepKey = (name: string) => `step ${name}`;
