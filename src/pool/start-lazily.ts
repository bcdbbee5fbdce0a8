import type { Pool } from "./pool.js";
import type { PoolOptions } from "./start.js";

/** Starts a pool, with its worker in this process. It resumes what a crash left open, and runs until `close`. */
export async function startPool(options: PoolOptions): Promise<Pool> {
  // Loaded here, so that a program without a pool starts sooner.
  return (await import("./start.js")).startPool(options);
}
