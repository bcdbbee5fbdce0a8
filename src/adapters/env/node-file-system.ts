import * as fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { err, FileError, type FileSystem, type FileType, ok, type Result } from "../../core/ports/index.js";
import { fileError } from "./errors.js";
import { replaceFile } from "./replace-file.js";
import { prepareTempDir, tempDirPath } from "./temp-dir.js";

const CODES: Record<string, FileError["code"]> = {
  ENOENT: "not_found",
  EISDIR: "not_a_file",
  ENXIO: "not_a_file",
  ENOTDIR: "not_a_directory",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  EROFS: "permission_denied",
  ELOOP: "invalid_path",
  ENAMETOOLONG: "invalid_path",
  ERR_INVALID_ARG_VALUE: "invalid_path",
};
const LARGEST_READ = 2 ** 31 - 1;
const MOST_SYMLINKS = 40;
const LONGEST_BLOCK_MS = 10;

/** How a path is reached. Each method may refuse, or call `act` with another name for the same file. */
export interface FileAccess {
  read<T>(absolute: string, act: (path: string) => T): T;
  write(real: string, act: (path: string) => Promise<void>): Promise<void>;
}

const DIRECT: FileAccess = { read: (path, act) => act(path), write: (path, act) => act(path) };

/**
 * The disk. Reads are synchronous calls, several times as fast on small files as a trip through the thread pool;
 * a long series of them gives way to the event loop every few milliseconds.
 */
export function nodeFileSystem(cwd: string, access = DIRECT): FileSystem {
  const tempDir = tempDirPath();
  let lastPause = 0;

  async function attempt<T>(path: string, act: (absolute: string) => T | Promise<T>): Promise<Result<T, FileError>> {
    if (performance.now() - lastPause > LONGEST_BLOCK_MS) {
      await setImmediate();
      lastPause = performance.now();
    }
    try {
      return ok(await act(resolve(cwd, path)));
    } catch (thrown) {
      if (thrown instanceof FileError) return err(thrown);
      const cause = thrown as NodeJS.ErrnoException;
      return err(fileError(CODES[cause.code ?? ""] ?? "io_failed", path, cause));
    }
  }

  return {
    cwd,
    tempDir,
    readFile: (path, range) =>
      attempt(path, (absolute) => access.read(absolute, (file) => readRange(file, absolute, range))),
    writeFile: (path, data) =>
      attempt(path, (absolute) => {
        if (dirname(absolute) !== tempDir) return access.write(realPath(absolute), (file) => replaceFile(file, data));
        prepareTempDir(tempDir);
        return replaceFile(realPath(absolute), data);
      }),
    stat: (path) => attempt(path, stat),
    readDir: (path) =>
      attempt(path, (absolute) =>
        access
          .read(absolute, (directory) => fs.readdirSync(directory, { withFileTypes: true }))
          .map((child) => ({
            name: child.name,
            type: child.isSymbolicLink() ? "symlink" : typeOf(child),
          })),
      ),
    realPath: (path) => attempt(path, realPath),
  };
}

function typeOf(node: fs.Stats | fs.Dirent): FileType {
  if (node.isFile()) return "file";
  return node.isDirectory() ? "directory" : "other";
}

function stat(path: string): { type: FileType; size: number; linkId?: string } {
  const stats = fs.statSync(path);
  const shared = stats.isFile() && stats.nlink > 1;
  return { type: typeOf(stats), size: stats.size, ...(shared && { linkId: `${stats.dev}:${stats.ino}` }) };
}

function readRange(file: string, path: string, { offset, length } = { offset: 0, length: Infinity }): Uint8Array {
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  const fd = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile()) throw fileError("not_a_file", path);
    const size = Math.max(0, Math.min(length, stats.size - offset));
    if (size > LARGEST_READ) throw fileError("too_large", path);
    const bytes = Buffer.allocUnsafe(size);
    let filled = 0;
    for (let count = -1; count !== 0 && filled < size; filled += count) {
      count = fs.readSync(fd, bytes, filled, size - filled, offset + filled);
    }
    return bytes.subarray(0, filled);
  } finally {
    fs.closeSync(fd);
  }
}

/** Like realpath(3), but it goes on through what does not exist yet, and so through dangling symlinks. */
export function realPath(path: string, symlinksLeft = MOST_SYMLINKS): string {
  try {
    return fs.realpathSync.native(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT" || dirname(path) === path) throw error;
  }
  const parent = realPath(dirname(path), symlinksLeft);
  const child = join(parent, basename(path));
  if (!fs.lstatSync(child, { throwIfNoEntry: false })?.isSymbolicLink()) return child;
  if (symlinksLeft === 0) throw fileError("invalid_path", path);
  return realPath(resolve(parent, fs.readlinkSync(child)), symlinksLeft - 1);
}
