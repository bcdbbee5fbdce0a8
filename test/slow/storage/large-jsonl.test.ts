import { readdirSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { item, open, tempDir } from "../../adapters/storage/fixtures.js";
import { start } from "../../adapters/storage/processes.js";

test("a session of over 512 MiB, with a long hole at its end, opens in bounded memory", async () => {
  const dir = tempDir();
  const writer = await open(jsonlStorage(dir));
  const name = readdirSync(dir).find((name) => name.endsWith(".jsonl"));
  const body = `"${"x".repeat(2 ** 19)}"`;
  for (let end = 0; end < 1030; end++)
    unwrap(await writer.append([item(end + 1, body)], { expectedSeq: end, sync: false }));
  truncateSync(join(dir, name), 800 * 2 ** 20);
  const child = start("measure", "jsonl", dir);
  await child.ended;
  expect(child.said[0].end).toBe(1030);
  expect(child.said[0].megabytes).toBeLessThan(300);
}, 120_000);
