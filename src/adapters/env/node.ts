import { resolve } from "node:path";
import { check, checkFields } from "../../core/ports/check.js";
import type { ExecutionEnv } from "../../core/ports/index.js";
import { childEnvironment } from "./child-environment.js";
import { refusalOf } from "./errors.js";
import { nodeFileSystem } from "./node-file-system.js";
import type { Program } from "./node-shell.js";
import { sandboxedAccess } from "./sandbox/file-access.js";
import { policyOf, type SandboxOptions } from "./sandbox/policy.js";

/** Where and how a {@link nodeEnv} works. */
export interface NodeEnvOptions {
  /** The working directory. Default: the process's. */
  cwd?: string;
  /** Commands inherit no variable whose value contains one of these. What looks like a credential is always withheld. */
  secrets?: readonly string[];
  /** Variables that commands get even if they would be withheld: the names of this process's own, or names with values. */
  env?: readonly string[] | Readonly<Record<string, string | undefined>>;
  /** A POSIX shell. Default: `bash` from the PATH, or else `sh`. */
  shell?: string;
  /**
   * Runs commands under bubblewrap, where they see the system's programs and the working directory, cannot change
   * `.git`, and have no network. Where that cannot be had, `nodeEnv` throws or the command does not start.
   */
  sandbox?: boolean | SandboxOptions;
}

/** Nobody is there to close an editor. `true` leaves the text as it is, at once; Git's two override its settings. */
const NO_EDITOR = Object.fromEntries(
  "EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GH_EDITOR HGEDITOR JJ_EDITOR KUBE_EDITOR SVN_EDITOR"
    .split(" ")
    .map((name) => [name, "true"]),
);

/** This machine's files and shell. Without `sandbox` it confines nothing, though the built-in file tools do. */
export function nodeEnv(options: NodeEnvOptions = {}): ExecutionEnv {
  checkFields("nodeEnv", options, ["cwd", "secrets", "env", "shell", "sandbox"]);
  const { secrets, shell, env: passed = [], sandbox = false } = options;
  check(typeof passed === "object", 'The `env` of nodeEnv is a list of names, such as ["GITHUB_TOKEN"], or an object.');
  check(secrets === undefined || Array.isArray(secrets), "The `secrets` of nodeEnv are a list of strings.");
  for (const name of Array.isArray(passed) ? passed : []) {
    check(/^[^=]+$/.test(name), "A list in the `env` of nodeEnv holds names alone. To set values, give an object.");
  }
  const cwd = resolve(options.cwd ?? ".");
  const policy = sandbox === false ? undefined : policyOf(cwd, sandbox);
  return {
    ...nodeFileSystem(cwd, policy && sandboxedAccess(policy)),
    async exec(command, execOptions = {}) {
      const { runCommand } = await import("./node-shell.js");
      const given = Array.isArray(passed)
        ? Object.fromEntries(passed.map((name) => [name, process.env[name]]))
        : passed;
      const env = {
        ...childEnvironment(process.env, secrets),
        ...NO_EDITOR,
        ...(policy && { TMPDIR: "/tmp" }),
        ...given,
      };
      const start =
        policy &&
        (async (program: Program) =>
          (await import("./sandbox/start.js")).startSandboxed(policy, [given, secrets], program));
      return refusalOf(execOptions) ?? runCommand(command, { cwd, env, shell, start }, execOptions);
    },
  };
}
