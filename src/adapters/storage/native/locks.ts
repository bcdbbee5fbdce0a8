import { existsSync } from "node:fs";
import { join } from "node:path";
import { SessionError } from "../../../core/ports/index.js";
import { requireBeside, whyNotLoaded } from "./require.js";

/** Locks on an open file. `tryLock` throws EAGAIN or EBUSY if the lock is held. */
export interface Locks {
  tryLock(fd: number, offset: number, length: number, exclusive: boolean): void;
  unlock(fd: number, offset: number, length: number): void;
}

export function loadLocks(): Locks {
  const platform = `${process.platform}-${process.arch}`;
  try {
    return process.versions.deno ? denoLocks() : requireBeside()(addonPath(platform));
  } catch (cause) {
    const message = `The library that locks a store's files cannot be loaded on ${platform}: ${whyNotLoaded(cause)}. Run "npm install fs-native-extensions@1.5.0" where the program runs: a bundle cannot hold it.`;
    throw new SessionError("storage_failed", message, { cause });
  }
}

/** The package's own loader takes 12 ms and refuses Alpine, where this file works. Its version is pinned for this. */
function addonPath(platform: string): string {
  if (process.env.NEXT_RUNTIME) {
    // With webpack, `import.meta.url` is a path on the machine that made the build. The server runs in the app's directory.
    const path = join(
      process.cwd(),
      "node_modules/fs-native-extensions/prebuilds",
      platform,
      "fs-native-extensions.node",
    );
    if (existsSync(path)) return path;
  }
  return `fs-native-extensions/prebuilds/${platform}/fs-native-extensions.node`;
}

declare const Deno: {
  dlopen(path: string, symbols: object): { symbols: Record<string, (...args: unknown[]) => number> };
};

/** Deno lacks parts of libuv that the addon calls, and would die of it. These are the same calls of the C library. */
function denoLocks(): Locks {
  const check = (result: number | undefined) => {
    if (result !== 0) throw Object.assign(new Error("The file is locked."), { code: "EAGAIN" });
  };
  if (process.platform === "darwin") {
    const { flock } = Deno.dlopen("libSystem.B.dylib", {
      flock: { parameters: ["i32", "i32"], result: "i32" },
    }).symbols;
    const [SHARED, EXCLUSIVE, NO_WAIT, UNLOCK] = [1, 2, 4, 8];
    return {
      tryLock: (fd, _offset, _length, exclusive) => check(flock?.(fd, (exclusive ? EXCLUSIVE : SHARED) | NO_WAIT)),
      unlock: (fd) => check(flock?.(fd, UNLOCK)),
    };
  }
  const { fcntl } = Deno.dlopen("libc.so.6", {
    fcntl: { parameters: ["i32", "i32", "buffer"], result: "i32" },
  }).symbols;
  const [F_OFD_SETLK, F_RDLCK, F_WRLCK, F_UNLCK] = [37, 0, 1, 2];
  const set = (fd: number, type: number, offset: number, length: number) =>
    check(fcntl?.(fd, F_OFD_SETLK, BigInt64Array.from([type, offset, length, 0], BigInt)));
  return {
    tryLock: (fd, offset, length, exclusive) => set(fd, exclusive ? F_WRLCK : F_RDLCK, offset, length),
    unlock: (fd, offset, length) => set(fd, F_UNLCK, offset, length),
  };
}
