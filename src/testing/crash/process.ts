import type { Item, JsonObject, ModelRequest } from "../../core/ports/index.js";

/** Something that a process does to the world outside it. */
export type Effect =
  | { type: "write"; items: readonly Item[]; sync: boolean }
  | { type: "request"; step: ModelRequest["step"] | "submit" | "poll" | "cancel" }
  | { type: "tool" | "recover"; name: string; args: JsonObject; callId: string; safe: boolean }
  | { type: "step"; name: string; callId: string; safe: boolean }
  | { type: "hook"; name: string };

/** Decides whether the process dies at this side of an effect. */
export type Fate = (side: "before" | "after", effect: Effect) => boolean;

/** How long a crash waits for tools that were in flight, which no one can stop from inside their process. */
const STRAGGLER_MS = 1000;

/**
 * A stand-in for an operating-system process. Once it is dead, none of its effects starts or returns, so its code
 * stops where it is: as after SIGKILL, no `catch` or `finally` runs.
 */
export class Process {
  readonly #life = new AbortController();
  readonly died = new Promise((resolve) => this.#life.signal.addEventListener("abort", resolve));
  readonly #inFlight = new Set<Promise<unknown>>();

  constructor(private readonly fate: Fate) {}

  get dead(): boolean {
    return this.#life.signal.aborted;
  }

  kill(): void {
    this.#life.abort();
  }

  /** Has an effect, unless the process dies on the way in, and returns from it, unless it dies on the way out.
   * `settled` waits for it unless it is `abandoned`. */
  async have<T>(effect: Effect, perform: () => T | Promise<T>, abandoned?: Promise<void>): Promise<T> {
    if (!this.dead && this.fate("before", effect)) this.kill();
    return this.whileAlive(async () => {
      const result = (async () => perform())();
      const flight = abandoned ? Promise.race([result.catch(() => {}), abandoned]) : result;
      if (effect.type === "write" || effect.type === "tool" || effect.type === "step") this.#inFlight.add(flight);
      try {
        return await result;
      } finally {
        this.#inFlight.delete(flight);
        if (!this.dead && this.fate("after", effect)) this.kill();
      }
    });
  }

  /** Does what a dead process could neither start nor come back from. */
  async whileAlive<T>(work: () => Promise<T>): Promise<T> {
    if (!this.dead) {
      const result = work();
      await result.catch(() => {});
      if (!this.dead) return result;
    }
    return new Promise(() => {});
  }

  /** A signal that also fires at death, so that what was in flight lets go of what it holds. */
  untilDeath(signal: AbortSignal): AbortSignal {
    return AbortSignal.any([signal, this.#life.signal]);
  }

  /** Resolves when the writes and tool calls that were in flight are over. */
  async settled(): Promise<void> {
    if (this.#inFlight.size > 0) await within(STRAGGLER_MS, Promise.allSettled(this.#inFlight), () => []);
  }
}

/** What `work` comes to or, if it takes longer than `ms`, what `late` does. */
export async function within<T>(ms: number, work: Promise<T>, late: () => T): Promise<T> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const timeout = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  return Promise.race([work, timeout.then(late)]).finally(() => clearTimeout(timer));
}
