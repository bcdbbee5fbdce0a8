import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Gives a run of the tests one temporary directory, so that even a test that times out leaves nothing behind. */
export function setup() {
  const root = mkdtempSync(join(tmpdir(), "belay-"));
  // Under root, PostgreSQL runs as another user.
  chmodSync(root, 0o755);
  process.env.TMPDIR = root;
  // Vitest also exits this way when it is interrupted.
  process.once("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));
}
