import type { ModelFailure } from "../../ports/index.js";
import type { Remedy } from "../../session/records.js";
import type { RetryOptions } from "../../setup/options.js";
import type { Operation } from "../../state/state.js";

/** A failed attempt. `unusable` is a reply that came and cannot be used, which asking again may mend but waiting cannot. */
export type Failure = Omit<ModelFailure, "kind"> & { kind: ModelFailure["kind"] | "unusable" };

const FIRST_OUTAGE_WAIT_MS = 15_000;
const LONGEST_OUTAGE_WAIT_MS = 300_000;

/** Doubles each time. The jitter keeps runs that failed together from returning together. */
const backoff = (first: number, longest: number, count: number) =>
  Math.min(longest, first * 2 ** count) * (0.5 + Math.random() / 2);

/** What follows a failure that may pass: a quick retry, a suspension until the outage may be over, or the end. */
export function planRetry(
  failure: Failure,
  attempt: number,
  outage: Operation["outage"],
  { maxAttempts, baseDelayMs, maxDelayMs, giveUpAfterMs }: Required<RetryOptions>,
  now: number,
): { remedy: Remedy; delayMs: number; note?: string } {
  const asked = failure.retryAfterMs;
  const isDown = failure.kind === "transient";
  const quickMs = Math.ceil(asked ?? backoff(baseDelayMs, maxDelayMs, attempt - 1));
  if (attempt < maxAttempts && quickMs <= maxDelayMs && !(isDown && outage)) {
    return { remedy: { remedy: "retry", retryAt: Date.now() + quickMs }, delayMs: quickMs };
  }

  const leftMs = (outage?.since ?? now) + giveUpAfterMs - now;
  if (isDown && leftMs > 0 && (asked ?? 0) <= leftMs) {
    const own = backoff(FIRST_OUTAGE_WAIT_MS, LONGEST_OUTAGE_WAIT_MS, outage?.waits ?? 0);
    const delayMs = Math.ceil(Math.min(leftMs, Math.max(own, (asked ?? 0) * (1 + Math.random() / 10))));
    return { remedy: { remedy: "wait", at: now, wakeAt: now + delayMs }, delayMs };
  }

  const note =
    quickMs > maxDelayMs
      ? `The server asks for a wait of ${Math.ceil(quickMs / 1000)} seconds.`
      : outage && isDown
        ? `Gave up after an outage of ${Math.round((now - outage.since) / 60_000)} minutes.`
        : `Gave up after ${attempt} ${attempt === 1 ? "attempt" : "attempts"}.`;
  return { remedy: { remedy: "give_up" }, delayMs: 0, note };
}
