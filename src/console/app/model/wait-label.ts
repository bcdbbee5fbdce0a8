import { ASK_USER } from "../../../agent/ask-user.js";
import type { Suspension } from "../../../core/session/records.js";
import { matchWait } from "../../../core/state/wait.js";

/** What a suspended run waits for, in a few words. */
export function waitLabel(suspension: Suspension): string {
  return matchWait(suspension, {
    approval: () => "Waiting for approval",
    signal: ({ waiting = [] }) =>
      `Waiting for ${waiting.some(({ name }) => name === ASK_USER) ? "an answer" : "a signal"}`,
    budget: () => "Out of budget",
    outage: () => "Provider is down",
    deferred: () => "Waiting for the provider",
    timer: () => "Sleeping",
    manual: () => "Waiting to be driven",
  });
}
