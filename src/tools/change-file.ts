import { messageOf, ToolError } from "../core/ports/index.js";
import { Turns } from "../core/ports/turns.js";
import type { Workspace } from "./workspace.js";

/** By real path, for the whole process: lanes, sessions and environments may all share a file. */
const turns = new Turns();

/** Rethrows a failure that came before any effect, so that the call is not left uncertain. */
export function nothingHappened(cause: unknown): never {
  throw new ToolError(messageOf(cause), { cause });
}

/**
 * Writes the bytes that `prepare` gives, and returns its report. It waits until every earlier change of the same file
 * is over, so that none overwrites another's work.
 */
export async function changeFile(
  workspace: Workspace,
  path: string,
  signal: AbortSignal,
  prepare: (real: string) => Promise<{ bytes: Uint8Array; report: string }>,
): Promise<string> {
  const real = await workspace.forWriting(path).catch(nothingHappened);
  return turns.run(real, async () => {
    const { bytes, report } = await prepare(real).catch(nothingHappened);
    if (signal.aborted) nothingHappened(signal.reason);
    const written = await workspace.files.writeFile(real, bytes);
    if (written.ok) return report;
    // Every other code is a refusal. This one may come from a remote file system whose answer was lost.
    if (written.error.code === "io_failed") throw written.error;
    return nothingHappened(written.error);
  });
}
