import type { Lane } from "../core/lane/lane.js";
import type { EventBus } from "../core/session/events.js";
import type { Outcome } from "../core/session/records.js";
import type { CrashIsolation } from "./crash-isolation.js";
import type { RequestQueue } from "./request-queue.js";
import type { Waiting } from "./schedule.js";

/** What the dispatcher of a lane gets from the worker's hold on its session. */
export interface Hold {
  readonly queue: RequestQueue;
  readonly events: EventBus;
  readonly isolation: CrashIsolation;
  readonly deferredPollMs: number;
  /** Whether the session is about to be let go, whatever its lanes are doing. */
  readonly isLeaving: boolean;
  /** Why the application's function gave no harness. A bare one then does what needs none of its code. */
  readonly buildFailure: unknown;
  /** Whether any lane is about to store an answer or a signal. Until it has, no lane may look at a deadline. */
  readonly isStoringAnswers: boolean;
  /** Whether a lane may have a try now. */
  mayTry(lane: string): boolean;
  /** A lane of the session's harness, once all that was written so far is stored. */
  lane(name: string): Promise<Lane>;
  /** Has every lane stepped again. */
  wake(): void;
  /** Wakes when some work ends, and ends the hold if it fails. */
  track(work: Promise<void>): void;
  /** Whether an error is the store's, so that the session must be opened again. */
  hasFailedWith(error: unknown): boolean;
  /** Ends a request for an operation that never began. */
  endUnstarted(waiting: Waiting, outcome: Outcome): void;
  /** Tells those who wait of an outcome, or that they should look again. */
  announce(lane: string, outcome: Outcome, digest?: string): void;
  announceChange(): void;
  newId(): string;
  describe(thrown: unknown): string;
  report(message: string): void;
}
