import type { Transport } from "@modelcontextprotocol/client";

/** One way to one running server. It is used once: reconnecting makes another. */
export interface Link {
  transport: Transport;
  /** What is known of why the server stopped answering. */
  diagnosis(): string;
  /** Ends the link, and resolves when nothing of it is left. It never rejects, and may be called again. */
  close(): Promise<void>;
}

/** The most that one message from a server may hold. */
export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
/** Why a link was ended at that limit. */
export const TOO_LARGE = "It sent a message over the limit of 64 MiB.";

/** Resolves when some work has ended, well or badly, its time is up, or the signal fires. */
export function within(ms: number, work: Promise<unknown>, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, ms);
    signal?.addEventListener("abort", done);
    work.then(done, done);
  });
}
