import type { FileError } from "./errors.js";
import type { Result } from "./result.js";

/** What lies at a path. `other` is a device, pipe or socket. */
export type FileType = "file" | "directory" | "other";

/** Files, by paths that are absolute or relative to `cwd`. Its methods never throw. */
export interface FileSystem {
  /** The working directory, as an absolute path. */
  readonly cwd: string;
  /**
   * The real path of a private directory where `bash` may write output that is too long to show.
   * The adapter may delete old files there. Without one, such output is only cut.
   */
  readonly tempDir?: string;
  /** The bytes of a regular file, or at most `length` of them from `offset`. */
  readFile(path: string, range?: { offset: number; length: number }): Promise<Result<Uint8Array, FileError>>;
  /**
   * Creates or replaces a file, and creates its directories. A crash leaves the old content or the new.
   * An existing file keeps its mode, and a symlink is written through.
   */
  writeFile(path: string, data: Uint8Array): Promise<Result<void, FileError>>;
  /** What a path leads to, symlinks followed. A file with several hard links has one `linkId` under all its names. */
  stat(path: string): Promise<Result<{ type: FileType; size: number; linkId?: string }, FileError>>;
  /** A directory's children, in any order, symlinks not followed. */
  readDir(path: string): Promise<Result<{ name: string; type: FileType | "symlink" }[], FileError>>;
  /** The absolute path with every symlink resolved. The path need not exist. */
  realPath(path: string): Promise<Result<string, FileError>>;
}
