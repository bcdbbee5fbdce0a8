import type { Suspension } from "../session/records.js";

/** What to do for each reason that an operation can wait for. */
export type WaitCases<T> = Record<Suspension["reason"], (suspension: Suspension) => T>;

/**
 * The one switch on why an operation waits. Each caller must answer for every reason, so adding one to `Suspension`
 * makes the compiler list every place that needs to know.
 */
export function matchWait<T>(suspension: Suspension, cases: WaitCases<T>): T {
  return cases[suspension.reason](suspension);
}

/** Whether only someone else can move the operation on. If not, resuming it later may be enough. */
export function waitsForCaller({ reason, ...rest }: Partial<Suspension>): boolean {
  if (!reason) return false;
  const [yes, no] = [() => true, () => false];
  return matchWait({ reason, ...rest }, { approval: yes, budget: yes, deferred: no, manual: no });
}
