import { closeSync, constants, existsSync, mkdirSync, openSync, readlinkSync } from "node:fs";
import { basename, dirname, relative } from "node:path";
import { FileError } from "../../../core/ports/index.js";
import { storeFiles } from "../../../core/ports/store-files.js";
import type { FileAccess } from "../node-file-system.js";
import { isWithin, realOrSame } from "./paths.js";
import type { Policy } from "./policy.js";

/** Linux's flag for a descriptor that only names a file. Closing one releases no lock. */
const O_PATH = 0o10000000;
const pathOf = (descriptor: number) => `/proc/self/fd/${descriptor}`;

/**
 * The file tools work outside the sandbox, where a background job could swap a directory for a symlink between their
 * check and their use of a path. So here a file is opened first, and what was opened is judged.
 */
export function sandboxedAccess({ root, readOnly, hidden }: Policy): FileAccess {
  const among = (paths: readonly string[], real: string) =>
    paths.map(realOrSame).some((path) => isWithin(root, path) && isWithin(path, real));
  const isHidden = (real: string) =>
    among(hidden, real) ||
    [...storeFiles()].some(([prefix, owns]) => real.startsWith(prefix) && owns(`${real.slice(prefix.length)}/`));
  return {
    read(path, act) {
      if (!isWithin(root, path)) return act(path);
      const descriptor = openSync(path, O_PATH);
      try {
        const real = readlinkSync(pathOf(descriptor));
        if (real !== path && (!isWithin(root, real) || isHidden(real)))
          throw new FileError("permission_denied", `${path} leads outside the sandbox.`);
        return act(pathOf(descriptor));
      } finally {
        closeSync(descriptor);
      }
    },
    async write(real, act) {
      const names = relative(root, real).split("/");
      const isGit = names.some((name) => name.toLowerCase() === ".git");
      if (!isWithin(root, dirname(real)) || isGit || among(readOnly, real) || isHidden(real))
        throw new FileError("permission_denied", `${real} is read-only in the sandbox.`);
      let directory = openSync(root, O_PATH);
      try {
        for (const name of names.slice(0, -1)) {
          const [parent, child] = [directory, `${pathOf(directory)}/${name}`];
          if (!existsSync(child)) mkdirSync(child);
          directory = openSync(child, O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
          closeSync(parent);
        }
        await act(`${pathOf(directory)}/${basename(real)}`);
      } finally {
        closeSync(directory);
      }
    },
  };
}
