import type { Guard } from "../core/hooks/dispatch.js";
import type { Hook } from "../core/hooks/types.js";
import { check } from "../core/ports/check.js";
import type { FileSystem } from "../core/ports/index.js";

/**
 * A `before_tool` hook that asks for approval of the named tools or, with no names, of all that are not `readOnly`.
 * While a name is no tool's, the harness refuses to run.
 */
export function requireApproval(toolNames?: readonly string[]): Hook<"before_tool"> {
  const areNames =
    toolNames === undefined || (Array.isArray(toolNames) && toolNames.every((name) => typeof name === "string"));
  check(areNames, "Call requireApproval with a list of tools' names, or with nothing.");
  // A guard errs towards asking, so "Bash" covers `bash`.
  const names = toolNames?.map((name) => name.toLowerCase());
  const guard: Guard = ({ toolName, readOnly }) => ({
    ask: names ? names.includes(toolName.toLowerCase()) : !readOnly,
  });
  return Object.assign(guard, { guardedNames: toolNames && [...toolNames] });
}

/**
 * A `before_tool` hook that blocks any call that is not `readOnly` and whose `path` argument is one of `paths` or lies
 * below one, symlinks resolved. It cannot see what a shell command touches.
 */
export function protectPaths(fs: FileSystem, paths: readonly string[]): Hook<"before_tool"> {
  const resolve = async (path: string) => {
    const real = await fs.realPath(path);
    if (!real.ok) throw real.error;
    // Some file systems ignore case, and a guard errs towards blocking.
    return `${real.value.replaceAll("\\", "/").replace(/\/$/, "").toLowerCase()}/`;
  };
  return async ({ args, readOnly }) => {
    if (readOnly || typeof args.path !== "string") return undefined;
    const target = await resolve(args.path);
    for (const path of paths) {
      if (target.startsWith(await resolve(path))) return { block: { reason: `${path} is protected.` } };
    }
    return undefined;
  };
}
