import type { AgentHarness } from "../core/harness.js";
import type { Session } from "../core/session.js";
import type { Equipped, Leases } from "./leases.js";
import type { Backend } from "./postgres/backend.js";

/**
 * Makes the harness of a session that a worker has opened. What `AgentHarness.create` returns will do. `secrets` holds
 * the store's password: give it to `nodeEnv` or `createAgentSession`, and no variable that contains it reaches a shell.
 */
export type HarnessFactory = (
  session: Session,
  worker: { secrets: readonly string[] },
) => Equipped | AgentHarness | Promise<Equipped | AgentHarness>;

/** What a worker gives the sessions that it holds. */
export interface Host extends Backend {
  build: HarnessFactory;
  leases: Leases;
  deferredPollSeconds: number;
  /** Set once the worker drains: how long running tools get. */
  graceMs?: number;
  /** The one lane that may run here although workers have died on it. */
  suspect?: object;
  report(message: string, session?: string): void;
}
