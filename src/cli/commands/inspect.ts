import { createReadStream, rmSync, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import { consoleFile, FILE_START } from "../../console/page.js";
import { writeNewFile } from "../new-file.js";
import type { Options } from "../options.js";
import { readSession } from "../store.js";
import { print, safe } from "../terminal.js";

async function isOurPage(path: string): Promise<boolean> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  return (await text(createReadStream(path, { end: FILE_START.length - 1 }))) === FILE_START;
}

/** `belay inspect`. It replaces an earlier page, and no other file. */
export default function inspect({ out, ...options }: Options & { out?: string }): Promise<void> {
  return readSession(options, async (session) => {
    const path = out ?? `belay-${session.id.slice(0, 50).replace(/[^\p{L}\p{N}]+/gu, "-")}.html`;
    if (await isOurPage(path)) rmSync(path);
    await writeNewFile(path, consoleFile(session));
    print(safe(path));
  });
}
