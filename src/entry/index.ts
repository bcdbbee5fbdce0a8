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
export * from "./core.js";
