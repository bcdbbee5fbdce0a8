import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A directory that lasts until the test ends, with some files, and symlinks to paths relative to itself. */
export function tempTree(files: Record<string, string | Uint8Array | { link: string }>): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === "object" && "link" in content) symlinkSync(join(root, content.link), path);
    else writeFileSync(path, content);
  }
  return root;
}
