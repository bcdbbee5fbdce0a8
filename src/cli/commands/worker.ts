import { checkShared } from "../pool-client.js";
import { type PoolOptions, runPool } from "../run-pool.js";
import { note } from "../terminal.js";

/** `belay worker`. */
export default async function worker(options: PoolOptions): Promise<number> {
  checkShared(options.store);
  return runPool(options, async () => void note("The worker is ready.", "dim"));
}
