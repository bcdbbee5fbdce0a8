export type { HarnessFactory } from "../pool/hold.js";
export type { Pool } from "../pool/pool.js";
export type { PoolLane, PoolRun, SubmitOptions } from "../pool/pool-lane.js";
export { connectPool, startWorker, type Worker, type WorkerOptions } from "../pool/start.js";
