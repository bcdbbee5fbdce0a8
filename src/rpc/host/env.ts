import { refusalOf, untilCutOff } from "../../adapters/env/errors.js";
import { ExecutionError, FileError, type FileSystem, type Shell } from "../../core/ports/index.js";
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
    async exec(command, options = {}) {
      const { timeoutMs, onOutput } = options;
      const run = (streamId: number) =>
        untilCutOff(options, (signal) =>
          shellResult(host.ask("shell/exec", { sessionId, streamId, command, timeoutMs }, { signal })),
        );
      return refusalOf(options) ?? host.stream(({ text }) => text && onOutput?.(text), run);
    },
  };
}
