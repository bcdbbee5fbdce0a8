import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { unwrap } from "../../../src/core/ports/index.js";

/** A directory that is removed when the test ends. */
export function tempDir() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "belay-storage-")));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Opens a session that is closed when the test ends. */
export async function open(storage, id = "s", options = {}) {
  const handle = unwrap(await storage.open(id, options));
  onTestFinished(() => handle.close());
  return handle;
}

export const item = (seq, body = `{"n":${seq}}`) => ({ seq, stream: "main", key: `k/${seq % 5}/`, body });

export const range = (from, count) => Array.from({ length: count }, (_, at) => item(from + at));

/** Appends `count` items after `end`. */
export const append = (handle, end, count = 1, sync = true) =>
  handle.append(range(end + 1, count), { expectedSeq: end, sync });

export async function readAll(handle) {
  const items = [];
  for (;;) {
    const page = unwrap(await handle.read({ after: items.length, limit: 1000 }));
    if (page.length === 0) return items;
    items.push(...page);
  }
}

/** What `toMatchObject` needs to match a failed result. */
export const failure = (code, message = /./) => ({
  ok: false,
  error: { code, message: expect.stringMatching(message) },
});
