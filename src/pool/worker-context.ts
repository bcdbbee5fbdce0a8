import type { AgentHarness } from "../core/harness.js";
import type { Session } from "../core/session.js";
import type { Backend } from "./backend.js";
import type { CrashIsolation } from "./crash-isolation.js";
import type { Equipped } from "./leases.js";

/**
 * Makes the harness of a session that a pool has opened. What `AgentHarness.create` returns will do. `secrets` holds
 * the store's password: give it to `nodeEnv` or `createAgentSession`, and no variable that contains it reaches a shell.
 */
export type HarnessFactory = (
  session: Session,
  worker: { secrets: readonly string[] },
) => Equipped | AgentHarness | Promise<Equipped | AgentHarness>;

/** What a worker gives the sessions that it holds. */
export interface WorkerContext {
  backend: Backend;
  build: HarnessFactory;
  deferredPollMs: number;
  isolation: CrashIsolation;
  /** Set once the worker drains: how long running tools get. */
  graceMs?: number;
  report(message: string, session?: string): void;
}
