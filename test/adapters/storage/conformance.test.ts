import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { memoryStorage } from "../../../src/adapters/storage/memory.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { ok } from "../../../src/core/ports/index.js";
import { storageConformance } from "../../../src/testing/conformance/storage.js";
import { tempDir } from "./fixtures.js";

describe.each([
  ["memory", memoryStorage],
  ["SQLite", () => sqliteStorage(join(tempDir(), "a.db"))],
  ["JSONL", () => jsonlStorage(tempDir())],
])("%s", (_, make) => {
  for (const { name, run } of storageConformance(make)) test(name, run);
});

/** A memory store whose handles have some methods replaced. */
const withHandle = (change) => () => {
  const storage = memoryStorage();
  const open = async (id, options) => {
    const result = await storage.open(id, options);
    return result.ok ? ok({ ...result.value, ...change(result.value) }) : result;
  };
  return { ...storage, open };
};

const withStorage = (change) => () => {
  const storage = memoryStorage();
  return { ...storage, ...change(storage) };
};

const BROKEN = [
  [
    "has no lock",
    /second writer/,
    withStorage((inner) => ({
      open: async (id, options) => {
        const result = await inner.open(id, options);
        return result.ok ? result : inner.open(id, { readOnly: true });
      },
    })),
  ],
  [
    "folds the case of ids",
    /any text/,
    withStorage((inner) => ({ open: (id, options) => inner.open(id.toLowerCase(), options) })),
  ],
  [
    "loses lone surrogates",
    /any text/,
    withStorage((inner) => ({ open: (id, options) => inner.open(id.toWellFormed(), options) })),
  ],
  ["only pretends to delete", /delete removes/, withStorage(() => ({ delete: async () => ok() }))],
  [
    "ignores expectedSeq",
    /fenced/,
    withHandle((inner) => ({
      async append(items, { sync }) {
        const end = (await inner.read({ limit: 1, reverse: true })).value?.[0]?.seq ?? 0;
        const renumbered = items.map((item, at) => ({ ...item, seq: end + at + 1 }));
        return inner.append(renumbered, { expectedSeq: end, sync });
      },
    })),
  ],
  [
    "writes a batch item by item",
    /part of a batch/,
    withHandle((inner) => ({
      async append(items, { sync }) {
        let result = ok();
        for (const item of items) result = await inner.append([item], { expectedSeq: item.seq - 1, sync });
        return result;
      },
    })),
  ],
  [
    "rewrites bodies",
    /exactly as it was given/,
    withHandle((inner) => ({
      append: (items, options) =>
        inner.append(
          items.map((item) => ({ ...item, body: JSON.stringify(JSON.parse(item.body)) })),
          options,
        ),
    })),
  ],
  [
    "has an inclusive bound",
    /bounds/,
    withHandle((inner) => ({ read: (query) => inner.read({ ...query, after: (query.after ?? 1) - 1 }) })),
  ],
  [
    "takes a prefix as a pattern",
    /plain text/,
    withHandle((inner) => ({ latest: (prefix) => inner.latest(prefix.replace(/%$/, "")) })),
  ],
  [
    "drops summaries",
    /newest summary/,
    withHandle((inner) => ({ append: (items, { summary: _, ...options }) => inner.append(items, options) })),
  ],
  [
    "ignores a catalogue's cursor",
    /pages/,
    withStorage((inner) => ({ catalogue: ({ cursor: _, ...query }) => inner.catalogue(query) })),
  ],
  ["never closes", /closed handle/, withHandle(() => ({ close: async () => ok() }))],
];

test.each(BROKEN)("the kit fails an adapter that %s", async (_, name, make) => {
  const check = storageConformance(make).find((candidate) => name.test(candidate.name));
  await expect(check.run()).rejects.toThrow();
});
