import { createHash } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  existsSync,
  fdatasyncSync,
  fstatSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { join, resolve, sep } from "node:path";
import type { SessionInfo, Storage } from "../../../core/ports/index.js";
import { noteStoreFiles } from "../../../core/ports/store-files.js";
import { codeOf, createDirectory, diskFailure, spellingsOf, syncDirectory, withFile } from "../disk.js";
import { lockFile } from "../file-lock.js";
import { type Log, logStorage } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { headerLine } from "./format.js";
import { checkHeader, readHeader, SessionFile } from "./session-file.js";
import { appenderOf } from "./writer.js";

/**
 * A store of one readable JSON Lines file for each session, in a directory that is created on the first write. Opening
 * a session reads its file once.
 */
export function jsonlStorage(dir: string): Storage {
  const root = resolve(dir);
  const lockFileOf = (id: string) => join(root, ".locks", hashOf(id));

  const paths = () => spellingsOf(root).map((path) => join(path, sep));

  function lockSession(id: string): () => void {
    const unlock = lockFile(lockFileOf(id));
    if (!unlock) throw refusals.locked(id);
    return unlock;
  }

  function exists(): boolean {
    // The directory may hold other things too, and may even be the one that the tools work in.
    noteStoreFiles(paths(), (rest) => /^(\.locks[/\\]|[^/\\]*-[0-9a-f]{32}\.jsonl)/.test(rest));
    const stats = statSync(root, { throwIfNoEntry: false });
    if (stats && !stats.isDirectory()) throw refusals.notAStore(root, "it is not a directory");
    return stats !== undefined;
  }

  function find(id: string): string {
    const path = join(root, fileNameOf(id));
    if (!exists() || !statSync(path, { throwIfNoEntry: false })) throw refusals.notFound(id, root);
    return path;
  }

  function openWriter(id: string): Log {
    if (!exists()) createDirectory(root);
    const path = join(root, fileNameOf(id));
    const unlock = lockSession(id);
    try {
      if (!existsSync(path)) create(id, path);
      return logOf(id, path, { lockFile: lockFileOf(id), unlock });
    } catch (thrown) {
      unlock();
      throw thrown;
    }
  }

  const storage = logStorage({
    open: (id, readOnly) => (readOnly ? logOf(id, find(id)) : openWriter(id)),
    list: () => (exists() ? readdirSync(root).flatMap((name) => infoOf(root, name) ?? []) : []),
    delete(id) {
      withFile(find(id), "r", (fd) => checkHeader(id, find(id), fd));
      const unlock = lockSession(id);
      try {
        // What was set aside from it goes too.
        const name = fileNameOf(id);
        for (const other of readdirSync(root))
          if (other.startsWith(`${name}.`) && OURS.test(other)) rmSync(join(root, other));
        rmSync(find(id));
        syncDirectory(root);
      } finally {
        unlock();
      }
    },
    explain: (cause) => diskFailure(root, cause),
  });
  return {
    ...storage,
    get paths() {
      return paths();
    },
  };
}

const OURS = /\.jsonl\.(new|\d+\.damaged)$/;

// JSON keeps lone surrogates apart, which UTF-8 would turn into one character.
const hashOf = (id: string) => createHash("sha256").update(JSON.stringify(id)).digest("hex").slice(0, 32);

/** The first part is for people. The hash tells ids apart, also where file names ignore case. */
function fileNameOf(id: string): string {
  const hint = id.slice(0, 40).match(/[A-Za-z0-9]+/g) ?? ["session"];
  return `${hint.join("-").toLowerCase()}-${hashOf(id)}.jsonl`;
}

/** A file gets its name only once its header is on disk, so one without a header is never ours to mend. */
function create(id: string, path: string): void {
  withFile(`${path}.new`, "w", (fd) => {
    appendFileSync(fd, headerLine(id));
    fdatasyncSync(fd);
  });
  renameSync(`${path}.new`, path);
}

function logOf(id: string, path: string, writer?: { lockFile: string; unlock(): void }): Log {
  const fd = openSync(path, writer ? "a+" : "r");
  try {
    const file = new SessionFile(id, path, fd);
    const current = () => {
      if (!writer) file.catchUp();
      return file;
    };
    return {
      end: file.index.end,
      append: writer ? appenderOf(file, writer.lockFile) : () => Promise.reject(refusals.readOnly(id)),
      read: (range) => current().read(range),
      latest: (keyPrefix) => current().latest(keyPrefix),
      close() {
        try {
          closeSync(fd);
        } finally {
          writer?.unlock();
        }
      },
    };
  } catch (thrown) {
    closeSync(fd);
    throw thrown;
  }
}

/** The session in a file, if the file is one that `open` would find. */
function infoOf(root: string, name: string): SessionInfo | undefined {
  if (!/-[0-9a-f]{32}\.jsonl$/.test(name)) return undefined;
  try {
    return withFile(join(root, name), "r", (fd) => {
      const id = readHeader(fd)?.id;
      if (typeof id !== "string" || fileNameOf(id) !== name) return undefined;
      return { id, updatedAt: Math.round(fstatSync(fd).mtimeMs) };
    });
  } catch (thrown) {
    if (codeOf(thrown) === "ENOENT") return undefined;
    throw thrown;
  }
}
