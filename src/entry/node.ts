export { type NodeEnvOptions, nodeEnv } from "../adapters/env/node.js";
