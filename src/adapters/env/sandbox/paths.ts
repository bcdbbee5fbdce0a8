import { dirname } from "node:path";
import { realPath } from "../node-file-system.js";

/** Whether `path` is `directory` or lies below it. Both are absolute. */
export function isWithin(directory: string, path: string): boolean {
  return `${path}/`.startsWith(directory === "/" ? "/" : `${directory}/`);
}

/** A path and the directories above it, outermost first, without the root. */
export function stepsTo(path: string): string[] {
  return path === "/" ? [] : [...stepsTo(dirname(path)), path];
}

/** The real path, or the path itself where this user may not look. */
export function realOrSame(path: string): string {
  try {
    return realPath(path);
  } catch {
    return path;
  }
}

/** Whether the way to `path` passes through the real directory `root`, so that a command can make it lead elsewhere. */
export function passesThrough(root: string, path: string): boolean {
  return stepsTo(path).some((step) => isWithin(root, realOrSame(step)));
}
