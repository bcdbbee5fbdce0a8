import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
} from "node:fs";
import { join, resolve, sep } from "node:path";
import type { Storage } from "../../../core/ports/index.js";
import { noteStoreFiles } from "../../../core/ports/store-files.js";
import {
  codeOf,
  createDirectory,
  diskFailure,
  isSameFile,
  spellingsOf,
  syncDirectory,
  syncFile,
  withFile,
} from "../disk.js";
import { type Log, logStorage } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { DirectoryCatalogue, WORK_DIRECTORY } from "./catalogue.js";
import { FORMAT, fileNameOf, headerLine } from "./format.js";
import { copyItems, migrateDirectory } from "./format-1.js";
import { closeLocked, openLocked } from "./lock.js";
import { begin, readHeader } from "./scan.js";
import { SessionFile } from "./session-file.js";
import { appenderOf, asideOf } from "./writer.js";

/** The store's own among the directory's files. It may hold others, and may even be the one that tools work in. */
const OURS = /^(\.(belay|locks)[/\\]|[^/\\]*-[0-9a-f]{32}\.jsonl)/;

/**
 * A store of one readable JSON Lines file for each session, in a directory that is created on the first write. Opening
 * a session reads its file once.
 */
export function jsonlStorage(dir: string): Storage {
  const root = resolve(dir);
  const catalogue = new DirectoryCatalogue(root);
  const paths = () => spellingsOf(root).map((path) => join(path, sep));

  function exists(): boolean {
    const stats = statSync(root, { throwIfNoEntry: false });
    if (stats && !stats.isDirectory()) throw refusals.notAStore(root, "it is not a directory");
    noteStoreFiles(paths(), (rest) => OURS.test(rest));
    return stats !== undefined;
  }

  function find(id: string): string {
    const path = join(root, fileNameOf(id));
    if (!exists() || !existsSync(path)) throw refusals.notFound(id, root);
    return path;
  }

  /** Runs `work` as the only one that may give the session a file or take it away. It gets an empty file to use. */
  async function withDraft(id: string, work: (draft: string, fd: number) => Promise<void>): Promise<void> {
    mkdirSync(join(root, WORK_DIRECTORY), { recursive: true, mode: 0o700 });
    const draft = join(root, WORK_DIRECTORY, fileNameOf(id));
    const fd = (await openLocked(id, draft, true)) as number;
    try {
      truncateSync(draft);
      await work(draft, fd);
    } finally {
      if (isSameFile(statSync(draft, { throwIfNoEntry: false }), fstatSync(fd))) rmSync(draft);
      closeLocked(fd);
    }
  }

  /** Gives a session a file of this format. It gets its name only once it is on disk, so it is never half made. */
  function makeFile(id: string, path: string): Promise<void> {
    return withDraft(id, async (draft, fd) => {
      appendFileSync(fd, headerLine(id));
      if (existsSync(path)) {
        const old = openSync(path, "r");
        try {
          if (readHeader(old)?.format !== 1) return;
          await copyItems(new SessionFile(id, path, old), fd);
        } finally {
          closeSync(old);
        }
      }
      await syncFile(fd);
      await catalogue.changeDirectory(fileNameOf(id), () => renameSync(draft, path));
    });
  }

  /** Opens and locks the session's file, having made or migrated it. */
  async function take(id: string, path: string, create: boolean): Promise<number> {
    for (;;) {
      const fd = await openLocked(id, path);
      if (fd !== undefined && readHeader(fd)?.format !== 1) return fd;
      if (fd !== undefined) closeLocked(fd);
      else if (!create) throw refusals.notFound(id, root);
      await makeFile(id, path);
    }
  }

  async function openWriter(id: string, create: boolean): Promise<Log> {
    const path = create ? join(root, fileNameOf(id)) : find(id);
    if (!exists()) await createDirectory(root);
    migrateDirectory(root);
    const release = catalogue.hold();
    let fd: number | undefined;
    try {
      fd = await take(id, path, create);
      return await writerLog(new SessionFile(id, path, fd), release);
    } catch (thrown) {
      if (fd !== undefined) closeLocked(fd);
      await release();
      throw thrown;
    }
  }

  async function writerLog(session: SessionFile, release: () => Promise<void>): Promise<Log> {
    const { file, progress } = session;
    const append = await appenderOf(session);
    const note = (isOpen: boolean) =>
      catalogue.note(fileNameOf(file.id), { id: file.id, stats: fstatSync(file.fd), progress, isOpen });
    // The directory on every open, since the process that created the file may have died before it synced the name.
    await Promise.all([note(true), syncDirectory(root)]);
    return {
      end: progress.end,
      append,
      read: (range) => session.read(range),
      latest: (keyPrefix) => session.latest(keyPrefix),
      async close(hasFailed) {
        try {
          // The sync lets damage anywhere in a closed file be told from a torn end.
          if (!hasFailed) await append([], true).then(() => note(false));
        } catch {
          // The catalogue then takes the file for open, and keeps looking at it.
        }
        closeLocked(file.fd);
        await release();
      },
    };
  }

  async function remove(id: string): Promise<void> {
    const path = find(id);
    try {
      withFile(path, "r", (fd) => begin(id, path, fd));
    } catch (thrown) {
      if (codeOf(thrown) !== "session_corrupt") throw thrown;
    }
    migrateDirectory(root);
    await withDraft(id, async () => {
      const fd = await openLocked(id, path);
      if (fd === undefined) throw refusals.notFound(id, root);
      try {
        const removeFiles = () => {
          for (const file of [asideOf(path), path]) rmSync(file, { force: true });
        };
        await catalogue.changeDirectory(fileNameOf(id), removeFiles, true);
        await syncDirectory(root);
      } finally {
        closeLocked(fd);
      }
    });
  }

  const storage = logStorage({
    open: (id, readOnly, create) => (readOnly ? readerLog(id, find(id)) : openWriter(id, create)),
    list: () => (exists() ? catalogue.list() : []),
    catalogue: (query) => (exists() ? catalogue.find(query) : { sessions: [] }),
    delete: remove,
    explain: (cause) => diskFailure(root, cause),
  });
  return {
    ...storage,
    hold: () => catalogue.hold(),
    get paths() {
      return paths();
    },
  };
}

function readerLog(id: string, path: string): Log {
  function open(): SessionFile {
    const fd = openSync(path, "r");
    try {
      return new SessionFile(id, path, fd);
    } catch (thrown) {
      closeSync(fd);
      throw thrown;
    }
  }

  let session = open();

  function current(): SessionFile {
    const { fd, format } = session.file;
    // A file of format 1 is replaced when it is first written.
    if (format !== FORMAT && fstatSync(fd).nlink === 0 && existsSync(path)) {
      session = open();
      closeSync(fd);
    }
    session.catchUp();
    return session;
  }

  return {
    end: session.progress.end,
    append: () => Promise.reject(refusals.readOnly(id)),
    read: (range) => current().read(range),
    latest: (keyPrefix) => current().latest(keyPrefix),
    close: () => closeSync(session.file.fd),
  };
}
