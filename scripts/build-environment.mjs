import { existsSync } from "node:fs";
import { join } from "node:path";

/** The environment for an install. The running Node's own headers need no download, and cannot be another Node's. */
export function buildEnvironment() {
  const prefix = join(process.execPath, "..", "..");
  return { ...process.env, ...(existsSync(join(prefix, "include/node/node.h")) && { npm_config_nodedir: prefix }) };
}
