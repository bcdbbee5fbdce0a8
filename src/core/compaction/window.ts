import { CHARS_PER_TOKEN } from "./estimate.js";

/** When to compact, and how much to keep. Both shrink to suit a small window. */
export interface CompactionOptions {
  /** Compact when less than this is left of the window. Default: 16,384. */
  reserveTokens?: number;
  /** How much of the recent conversation stays word for word. Default: 20,000. */
  keepRecentTokens?: number;
}

/** How large a context is, in tokens. */
export interface ContextSize {
  /** Of all its messages, by their characters. */
  estimate: number;
  /** The provider's count at the last reply, and the estimate at that point. */
  measured: { tokens: number; estimate: number } | undefined;
}

/** The window of a model that states none. */
export const ASSUMED_WINDOW = 128_000;

/**
 * How a context window is shared out, in tokens. The summary, its notes and the kept messages together take at most
 * three quarters of the room below the threshold, so a compaction makes space for real work. Only the last turn may
 * take more.
 */
export function shareWindow(window: number, fixedTokens: number, options: CompactionOptions) {
  const reserve = Math.min(options.reserveTokens ?? Math.min(16_384, window / 4), window * 0.75);
  const threshold = window - reserve;
  const room = Math.max(0, threshold - fixedTokens);
  return {
    threshold,
    room,
    keep: Math.min(options.keepRecentTokens ?? 20_000, room * 0.25),
    summary: Math.ceil(Math.max(64, Math.min(13_000, room * 0.2))),
    notes: Math.min(25_000, room * 0.3),
    /** The longest tool result, in characters, that a model is shown. */
    resultChars: Math.ceil(threshold * 0.4 * CHARS_PER_TOKEN),
    /** The same for a reply and all its results. It follows `room` only if it must, since a new cut spoils the cache. */
    turnChars: Math.ceil(Math.min(threshold * 0.55, room * 0.65) * CHARS_PER_TOKEN),
  };
}

/** The size of the next request: the estimate, corrected upwards by the provider's last count. */
export function contextTokens({ estimate, measured }: ContextSize, fixedTokens: number): number {
  return Math.max(fixedTokens + estimate, measured ? measured.tokens + estimate - measured.estimate : 0);
}

/** Real tokens for each estimated one. Well above 1 for scripts such as Chinese. */
export function density(context: ContextSize, fixedTokens: number): number {
  return Math.min(CHARS_PER_TOKEN, contextTokens(context, fixedTokens) / Math.max(1, fixedTokens + context.estimate));
}
