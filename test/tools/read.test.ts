import fc from "fast-check";
import { expect, it } from "vitest";
import { memoryEnv } from "../../src/adapters/env/memory.js";
import { caller, project } from "../support/project.js";

const read = (content, args = {}) => caller(memoryEnv({ files: { a: content } }))("read", { path: "a", ...args });
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

it("reads lines by offset and limit", async () => {
  expect(await read("\uFEFFa\nb\nc")).toBe("a\nb\nc");
  expect(await read("a\nb\nc", { offset: 2, limit: 1 })).toBe(
    "b\n\n[Lines 2-2 of a file of 5 bytes. Go on with offset 3.]",
  );
  expect(await read("a\nb\n", { offset: 0, limit: 2 })).toBe("a\nb\n");
  expect(await read("")).toBe("[The file is empty.]");
  await expect(read("a\nb\n", { offset: 9 })).rejects.toThrow("has 2 lines");
  await expect(read("a\nb\n", { offset: 3 })).rejects.toThrow("past the end");
});

it("finds a line far into a large file", async () => {
  const text = Array.from({ length: 400_000 }, (_, at) => `line ${at + 1}\n`).join("");
  expect(await read(text, { offset: 400_000 })).toBe("line 400000\n");
});

it("gives all of any text, huge lines included, in pages of at most 50 KB", async () => {
  const run = fc.tuple(fc.constantFrom("x", "é", "🙂", "ab\n", "日\r\n", "\n"), fc.integer({ min: 1, max: 40_000 }));
  const property = fc.asyncProperty(fc.array(run, { minLength: 1, maxLength: 4 }), async (runs) => {
    const text = runs.map(([unit, count]) => unit.repeat(count)).join("");
    let seen = "";
    for (let offset = 1; offset; ) {
      const page = await read(text, { offset });
      expect(Buffer.byteLength(page)).toBeLessThanOrEqual(50_000);
      const note = /\n\[.* offset (-?\d+)\.\]$/.exec(page);
      seen += page.slice(0, note?.index);
      offset = Number(note?.[1]);
    }
    expect(seen === text).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

it("stays within 50 KB when bytes are not UTF-8, and says so", async () => {
  const page = await read(Buffer.alloc(45_000, 0xe9));
  expect(Buffer.byteLength(page)).toBeLessThanOrEqual(50_000);
  expect(page).toMatch(/not UTF-8.*Go on with/s);
});

it("shows an image only if a provider would take it", async () => {
  const png = Buffer.from(PNG, "base64");
  expect(await read(png)).toEqual([{ type: "image", mimeType: "image/png", data: PNG }]);
  await expect(read(png.subarray(0, 40))).rejects.toThrow("end is missing");
  await expect(read(Buffer.concat([png, Buffer.alloc(4e6)]))).rejects.toThrow("Scale it down");
  expect(await read("GIF89a is a format")).toBe("GIF89a is a format");
});

it("says why something cannot be read", async () => {
  const { call, env } = project({ "d/wide": Buffer.from("text", "utf16le") });
  await env.exec("mkfifo pipe");
  await expect(call("read", { path: "d/wide" })).rejects.toThrow("binary or UTF-16");
  await expect(call("read", { path: "d" })).rejects.toThrow("Use ls");
  await expect(call("read", { path: "pipe" })).rejects.toThrow("is a pipe");
  await expect(call("read", { path: "missing" })).rejects.toThrow("missing does not exist");
  expect(await call("grep", { pattern: "t" })).toBe("[No matches.]");
});
