export { type NodeEnvOptions, nodeEnv } from "../adapters/env/node.js";
export type { SandboxOptions } from "../adapters/env/sandbox/policy.js";
