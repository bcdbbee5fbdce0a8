import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { check, checkFields } from "../../../core/ports/check.js";
import { isWithin, realOrSame } from "./paths.js";
import { trustedPath } from "./toolchains.js";

/** What a sandbox allows besides the defaults, and what more it protects. Paths may be relative to `cwd`. */
export interface SandboxOptions {
  /** Gives commands this machine's network, its loopback included. Default: a loopback of their own. */
  network?: boolean;
  /** More files and directories outside the working directory that commands may read. */
  readable?: readonly string[];
  /** Files and directories in the working directory that neither commands nor `writeFile` may change. */
  readOnly?: readonly string[];
  /** Directories that commands see as empty, and that `writeFile` may not change. */
  hidden?: readonly string[];
}

/** A sandbox's options, checked, with absolute paths. */
export interface Policy extends Required<SandboxOptions> {
  /** The working directory as it was named, and its real path. */
  cwd: string;
  root: string;
  bwrap: string;
}

/** Throws if the options are wrong, or if no sandbox can be had here. */
export function policyOf(cwd: string, given: true | SandboxOptions): Policy {
  check(
    given === true || typeof given === "object",
    "`sandbox` is true, false or an object such as { network: true }.",
  );
  const options = checkFields("sandbox", given === true ? {} : given, ["network", "readable", "readOnly", "hidden"]);
  const { network = false } = options;
  check(typeof network === "boolean", "The `network` of a sandbox is true or false.");
  const paths = (name: "readable" | "readOnly" | "hidden") => {
    const list = options[name] ?? [];
    const isValid = Array.isArray(list) && list.every((path) => typeof path === "string" && path !== "");
    check(isValid, `The \`${name}\` of a sandbox is a list of paths.`);
    return list.map((path) => resolve(cwd, path.replace(/^~(?=\/|$)/, homedir)));
  };
  const lists = { readable: paths("readable"), readOnly: paths("readOnly"), hidden: paths("hidden") };

  check(process.platform === "linux", "The sandbox needs Linux. Run Belay in a container or a virtual machine.");
  const root = realOrSame(cwd);
  check(
    !isWithin(root, realOrSame(homedir())),
    `A sandbox in ${cwd} would hold the whole home directory. Work in a project's directory.`,
  );
  const bwrap = trustedPath(root)
    .map((directory) => join(directory, "bwrap"))
    .find(existsSync);
  check(bwrap !== undefined, "The sandbox needs bubblewrap, and bwrap is not on the PATH. Install that package.");
  return { cwd, root, bwrap, network, ...lists };
}
