// The first release locked a file for each session in `.locks/`, and its checksums did not cover the session.
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { seedOf } from "../checksum.js";
import { codeOf } from "../disk.js";
import { isFileLocked } from "../file-lock.js";
import { refusals } from "../refusals.js";
import { itemLine, syncLine } from "./format.js";
import type { SessionFile } from "./session-file.js";
import { asideOf, setAside } from "./writer.js";

const NOTE =
  "This file keeps the first release of Belay, which would not see the locks of later ones, from writing here.\n";

const locksOf = (root: string) => join(root, ".locks");

/** Whether a writer of this format has been in the directory. */
export const isMigrated = (root: string) => statSync(locksOf(root), { throwIfNoEntry: false })?.isFile() === true;

/** Puts a file where the first release keeps its locks, so that it can open no session for writing. */
export function migrateDirectory(root: string): void {
  const locks = locksOf(root);
  while (!isMigrated(root)) {
    try {
      if (statSync(locks, { throwIfNoEntry: false })?.isDirectory()) {
        if (readdirSync(locks).some((name) => isFileLocked(join(locks, name)))) throw refusals.oldWriter(root);
        // One that took a lock just now is fenced by this.
        rmSync(locks, { recursive: true });
      }
      gatherLeftovers(root);
      writeFileSync(locks, NOTE, { flag: "wx", mode: 0o600 });
    } catch (thrown) {
      // Another process is doing the same.
      if (!/^(EEXIST|ENOENT|ENOTDIR|ENOTEMPTY)$/.test(codeOf(thrown)) || !statSync(root).isDirectory()) throw thrown;
    }
  }
}

/** Torn ends were set aside in a file each. With one for a session, deleting it need not read the directory. */
function gatherLeftovers(root: string): void {
  for (const name of readdirSync(root).sort()) {
    const [, session, isNew] = /^(.*-[0-9a-f]{32}\.jsonl)\.(?:(new)|\d+\.damaged)$/.exec(name) ?? [];
    if (!session) continue;
    if (!isNew) appendFileSync(asideOf(join(root, session)), readFileSync(join(root, name)), { mode: 0o600 });
    rmSync(join(root, name));
  }
}

/** Adds a session's items to a new file, which must be synced before it takes the old one's place. */
export async function copyItems(old: SessionFile, fd: number): Promise<void> {
  await setAside(old);
  const seed = seedOf(old.file.id);
  const { end } = old.progress;
  for (let seq = 1; seq <= end; seq++) appendFileSync(fd, itemLine(seed, old.item(seq), false));
  appendFileSync(fd, syncLine(seed, end));
}
