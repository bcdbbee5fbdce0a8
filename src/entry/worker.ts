export { connectPool, type Pool, type PoolLane, type PoolRun, type SubmitOptions } from "../pool/client.js";
export type { HarnessFactory } from "../pool/host.js";
export { startWorker, type Worker, type WorkerOptions } from "../pool/worker.js";
