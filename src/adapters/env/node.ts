import { resolve } from "node:path";
import type { ExecutionEnv } from "../../core/ports/index.js";
import { childEnvironment } from "./child-environment.js";
import { nodeFileSystem } from "./node-file-system.js";
import { runCommand } from "./node-shell.js";

/** Where and how a {@link nodeEnv} works. */
export interface NodeEnvOptions {
  /** The working directory. Default: the process's. */
  cwd?: string;
  /** Commands inherit no variable whose value contains one of these. Providers' keys are always withheld. */
  secrets?: readonly string[];
  /** Variables to give commands on top of the inherited ones, even if they would be withheld. */
  env?: Readonly<Record<string, string>>;
  /** A POSIX shell. Default: `bash` from the PATH, or else `sh`. */
  shell?: string;
}

/** This machine's files and shell. It confines nothing: the built-in tools do. */
export function nodeEnv(options: NodeEnvOptions = {}): ExecutionEnv {
  const cwd = resolve(options.cwd ?? ".");
  return {
    ...nodeFileSystem(cwd),
    exec(command, execOptions = {}) {
      const env = { ...childEnvironment(process.env, options.secrets), ...options.env };
      return runCommand(command, { cwd, env, shell: options.shell }, execOptions);
    },
  };
}
