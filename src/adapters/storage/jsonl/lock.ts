import { closeSync, constants, fstatSync, openSync, statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { codeOf, isSameFile } from "../disk.js";
import { isLocked, PAST_THE_END, tryLock, unlock } from "../file-lock.js";
import { refusals } from "../refusals.js";

const { O_APPEND, O_CREAT, O_RDWR } = constants;
const MOST_TRIES = 100;

/**
 * Opens a file of a session and takes the lock, which is on the file itself, or throws `session_locked`. Gives
 * `undefined` if there is no such file.
 */
export async function openLocked(id: string, path: string, create = false): Promise<number | undefined> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    let fd: number;
    try {
      fd = openSync(path, O_RDWR | O_APPEND | (create ? O_CREAT : 0), 0o600);
    } catch (thrown) {
      if (codeOf(thrown) === "ENOENT" && !create) return undefined;
      throw thrown;
    }
    let isOurs = false;
    try {
      const hasLock = tryLock(fd, PAST_THE_END);
      if (!hasLock && isLocked(fd, PAST_THE_END)) break;
      isOurs = hasLock && isSameFile(statSync(path, { throwIfNoEntry: false }), fstatSync(fd));
      if (isOurs) return fd;
    } finally {
      if (!isOurs) closeSync(fd);
    }
    // Someone was only asking whether it is locked, or it was replaced before the lock was taken.
    await setTimeout(1);
  }
  throw refusals.locked(id);
}

export function closeLocked(fd: number): void {
  // A child process that is just starting shares the descriptor, so closing alone might release the lock late.
  unlock(fd, PAST_THE_END);
  closeSync(fd);
}

/** Whether a writer has the file. */
export const hasWriter = (fd: number) => isLocked(fd, PAST_THE_END);
