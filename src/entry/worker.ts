export { connectPool, type Pool, type PoolLane, type PoolRun, type SubmitOptions } from "../worker/client.js";
export type { HarnessFactory } from "../worker/host.js";
export { startWorker, type Worker, type WorkerOptions } from "../worker/worker.js";
