export {
  getModel,
  type ModelOptions,
  modelFromEnvironment,
  type Provider,
  parseModel,
} from "../adapters/models/get-model.js";
export { openStore } from "../adapters/storage/open-store.js";
export { type AgentSession, type AgentSessionOptions, createAgentSession } from "../agent/agent-session.js";
export { defaultAgentDir, defaultStorage } from "../agent/places.js";
export { discoverResources, loadSkills, loadTemplates, type ResourceProblem } from "../agent/resources/index.js";
export type { LaneView, SessionSnapshot } from "../pool/heads.js";
export type { HarnessFactory } from "../pool/hold.js";
export type { Pool } from "../pool/pool.js";
export type { PoolLane, PoolRun, SubmitOptions } from "../pool/pool-lane.js";
export type { PendingItem, SessionListing } from "../pool/queries.js";
export type { PoolOptions } from "../pool/start.js";
export { startPool } from "../pool/start-lazily.js";
export type { PoolEvent, SessionWatch } from "../pool/watch.js";
export * from "./core.js";
