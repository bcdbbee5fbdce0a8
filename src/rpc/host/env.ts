import { once } from "node:events";
import { ExecutionError, err, FileError, type FileSystem, type Shell } from "../../core/ports/index.js";
import type { Host } from "./host.js";
import { nothing, portResult } from "./port.js";

const fileResult = portResult(FileError, [
  "io_failed",
  "not_found",
  "not_a_file",
  "not_a_directory",
  "permission_denied",
  "invalid_path",
  "too_large",
]);
const shellResult = portResult(ExecutionError, ["exec_failed", "spawn_failed", "timeout", "aborted"]);

/** The longest delay that a timer can hold. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** Files that the host keeps. */
export function hostFileSystem(host: Host, sessionId: string, cwd: string, tempDir?: string): FileSystem {
  const decode = (data: string) => Buffer.from(data, "base64");
  return {
    cwd,
    tempDir,
    readFile: (path, range) => fileResult(host.ask("fileSystem/readFile", { sessionId, path, ...range }).then(decode)),
    writeFile(path, bytes) {
      const data = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
      return fileResult(host.ask("fileSystem/writeFile", { sessionId, path, data }).then(nothing));
    },
    stat: (path) => fileResult(host.ask("fileSystem/stat", { sessionId, path })),
    readDir: (path) => fileResult(host.ask("fileSystem/readDir", { sessionId, path })),
    realPath: (path) => fileResult(host.ask("fileSystem/realPath", { sessionId, path })),
  };
}

/** A shell that the host runs. The server keeps the time, so a host need only heed `$/cancelRequest`. */
export function hostShell(host: Host, sessionId: string): Shell {
  return {
    async exec(command, { timeoutMs, signal, onOutput } = {}) {
      const timeout =
        timeoutMs === undefined ? undefined : AbortSignal.timeout(Math.min(Math.ceil(timeoutMs), MAX_DELAY_MS));
      const stop = AbortSignal.any([signal ?? [], timeout ?? []].flat());
      const run = (streamId: number) => {
        const request = host.ask("shell/exec", { sessionId, streamId, command, timeoutMs }, { signal: stop });
        return Promise.race([shellResult(request), once(stop, "abort").then(nothing)]);
      };
      const result = stop.aborted ? undefined : await host.stream(({ text }) => text && onOutput?.(text), run);
      if (result) return result;
      if (timeout?.aborted) return err(new ExecutionError("timeout", "The command ran out of time."));
      return err(new ExecutionError("aborted", "The command was aborted."));
    },
  };
}
