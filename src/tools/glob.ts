import { matchLines } from "./match-lines.js";
import type { Found } from "./walk.js";
import type { Workspace } from "./workspace.js";

/** Picks what a glob matches: names at any depth or, if it has a slash, paths below `start`. */
export async function globFilter(pattern: string, start: string, workspace: Workspace) {
  if (/^(\/|\.\.\/)/.test(pattern)) {
    throw new Error("The pattern is matched below `path`, so it cannot start with / or ../. Put that part in `path`.");
  }
  const { default: picomatch } = await import("picomatch");
  const glob = pattern.replace(/\/$/, "");
  // In app/(admin)/*, the parentheses are part of a name; picomatch would take them for a group.
  const escaped = glob.replace(/(?<![@!?*+\\])\(([^()|]*)\)/g, "\\($1\\)");
  const regex = picomatch.makeRe(escaped, { dot: true, posix: true, windows: false });
  const nameOf = (found: Found) => (glob.includes("/") ? workspace.below(start, found.path) : found.name);

  return async (batch: readonly Found[]): Promise<Found[]> => {
    const candidates = batch.filter((found) => glob === pattern || found.type === "directory");
    // A name can hold a line break, but never a NUL.
    const { texts, timedOut } = await matchLines(regex, [candidates.map(nameOf).join("\0")], "\0");
    if (timedOut) throw new Error("The pattern takes too long to match. Use fewer wildcards.");
    const matched = new Set(texts[0]?.found.map(({ line }) => line));
    return candidates.filter((found, index) => matched.has(index) || nameOf(found) === glob);
  };
}
