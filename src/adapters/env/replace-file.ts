import { accessSync, constants, statSync } from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { syncDirectory } from "../storage/disk.js";
import { fileError } from "./errors.js";

/** Writes beside the real path `path`, syncs and renames, so that a crash leaves the old file or the new. */
export async function replaceFile(path: string, data: Uint8Array): Promise<void> {
  const directory = dirname(path);
  const old = statSync(path, { throwIfNoEntry: false });
  if (old && !old.isFile()) throw fileError("not_a_file", path);
  // A rename would replace a read-only file without complaint.
  if (old) accessSync(path, constants.W_OK);
  else await mkdir(directory, { recursive: true });

  const draft = join(directory, `.belay-${crypto.randomUUID()}.tmp`);
  const file = await open(draft, "wx", old ? 0o600 : 0o666);
  try {
    try {
      await file.writeFile(data);
      if (old) {
        // Only root may give a file away; anyone else keeps at most its group.
        await file.chown(process.getuid?.() === 0 ? old.uid : -1, old.gid).catch(() => {});
        await file.chmod(old.mode);
      }
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  // The file is in place by now, and some network file systems cannot sync a directory.
  await syncDirectory(directory).catch(() => {});
}
