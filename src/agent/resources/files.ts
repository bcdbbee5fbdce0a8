import { posix, win32 } from "node:path";
import { type FileSystem, unwrap } from "../../core/ports/index.js";

/** A file or directory that was not loaded, and why. */
export interface ResourceProblem {
  path: string;
  message: string;
}

const MAX_FILE_BYTES = 1024 * 1024;
const AT_ONCE = 64;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** The path rules of a file system, which need not be this machine's. */
export function pathsOf(fs: FileSystem): typeof posix {
  return fs.cwd.startsWith("/") ? posix : win32;
}

/** The text of a file, with LF line ends. Throws if it is not a UTF-8 file of at most 1 MiB. */
export async function readText(fs: FileSystem, path: string): Promise<string> {
  const { type, size } = unwrap(await fs.stat(path));
  if (type !== "file") throw new Error("It is not a regular file.");
  if (size > MAX_FILE_BYTES) {
    throw new Error(`It has ${size} bytes, over the limit of 1 MiB. Move the detail into files that it refers to.`);
  }
  const bytes = unwrap(await fs.readFile(path, { offset: 0, length: size }));
  try {
    return utf8.decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new Error("It is not UTF-8 text. Save it as UTF-8.");
  }
}

/** Throws unless a link stays inside the real paths `roots`, and a file is Markdown: it could put a secret in a prompt. */
export function assertConfined(fs: FileSystem, real: string, roots: readonly string[], isDirectory = false): void {
  if (!roots.some((root) => contains(fs, root, real))) {
    throw new Error(
      `It links to ${real}, outside the project. Copy it in, or link to it from your own agent directory.`,
    );
  }
  if (!isDirectory && !/\.(?:md|mdc|markdown)$/i.test(real)) {
    throw new Error(`It links to ${real}, which is not Markdown. Copy the file, if it is meant for the model.`);
  }
}

/** Whether a path is a directory or lies below it. Both are real paths. */
export function contains(fs: FileSystem, dir: string, path: string): boolean {
  const { sep } = pathsOf(fs);
  return path === dir || path.startsWith(dir.endsWith(sep) ? dir : dir + sep);
}

/** Maps a list with few enough calls at a time that file descriptors never run out. */
export async function inBatches<T, U>(list: readonly T[], map: (item: T) => Promise<U>): Promise<U[]> {
  const results: U[] = [];
  for (let at = 0; at < list.length; at += AT_ONCE) {
    results.push(...(await Promise.all(list.slice(at, at + AT_ONCE).map(map))));
  }
  return results;
}
