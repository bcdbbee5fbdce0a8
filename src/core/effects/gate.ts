import type { ModelRef, ModelRequest } from "../ports/index.js";
import type { CallInfo } from "../session/records.js";

/** An effect that a lane is about to have. */
export type Action = { lane: string } & (
  | { type: "storage_write"; sync: boolean }
  // Without `request`, it checks on a deferred one.
  | { type: "provider_request"; model: ModelRef; request?: ModelRequest }
  | ({ type: "tool_call"; readOnly?: true; recover?: true; step?: string } & CallInfo)
  | { type: "hook"; name: string }
  | { type: "timer"; ms: number }
);

/** What stands in for an effect. */
export interface Injection {
  result?: unknown;
}

interface Parked {
  action: Action;
  /** Lets the effect happen, and settles when it is over. */
  release(injection: Injection | undefined): Promise<unknown>;
}

/** Where a lane in manual drive waits. Parallel calls park side by side, in call order. */
export class Gate {
  readonly parked: Parked[] = [];
  #wake: (() => void) | undefined;
  #changed: Promise<void> | undefined;

  /** Parks an effect. Returns a function that withdraws it. */
  park(parked: Parked): () => void {
    this.parked.push(parked);
    this.notify();
    return () => {
      if (this.parked.includes(parked)) this.parked.splice(this.parked.indexOf(parked), 1);
    };
  }

  /** Resolves at the next `notify`. */
  changed(): Promise<void> {
    this.#changed ??= new Promise((resolve) => {
      this.#wake = resolve;
    });
    return this.#changed;
  }

  notify(): void {
    this.#wake?.();
    this.#changed = this.#wake = undefined;
  }
}
