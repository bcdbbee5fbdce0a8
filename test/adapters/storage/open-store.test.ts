import { homedir } from "node:os";
import { join, resolve, sep } from "node:path";
import { expect, test } from "vitest";
import { openStore } from "../../../src/adapters/storage/open-store.js";
import { append, failure, open, tempDir } from "./fixtures.js";

test("each form gives its kind of store", async () => {
  const dir = tempDir();
  expect((await openStore("sqlite:a.db")).paths).toContain(resolve("a.db"));
  expect((await openStore("SQLite:~/a.db")).paths).toContain(join(homedir(), "a.db"));
  expect((await openStore(`jsonl:${dir}`)).paths).toEqual([dir + sep]);
  expect((await append(await open(await openStore("memory")), 0)).ok).toBe(true);
  const postgres = await openStore(`postgresql:///db?host=${encodeURIComponent(dir)}`);
  expect(await postgres.list()).toMatchObject(failure("storage_failed", /Cannot connect to PostgreSQL/));
});

test.each([
  "",
  "a.db",
  "sqlite:",
  "sqlite://a.db",
  "mysql://me:hunter2@db/x",
  "host=db password=hunter2",
  "me:hunter2@db",
])("%j is refused, with the forms that work and no password", async (spec) => {
  const error = await openStore(spec).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_argument", message: expect.stringContaining("sqlite:FILE") });
  expect(error.message).not.toContain("hunter2");
});
