import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startPool } from "belay-harness";
import { expect, test } from "vitest";
import { scratchDir } from "../support/rig.js";
import { application } from "./app.mjs";

test.for(["sqlite", "jsonl"])("a pool on %s starts only where its store could be created", async (kind) => {
  const dir = scratchDir();
  writeFileSync(join(dir, "file"), "");
  const start = (path) => startPool({ store: `${kind}:${join(dir, path)}`, harness: application(dir) });

  await expect(start("file/data/agent")).rejects.toMatchObject({
    code: "storage_failed",
    message: expect.stringContaining("Part of its path is a file"),
  });
  await (await start("new/data/agent")).close();
  expect(existsSync(join(dir, "new"))).toBe(false);
});
