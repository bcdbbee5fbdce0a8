import { expect, it } from "vitest";
import { memoryEnv } from "../../src/adapters/env/memory.js";
import { err, FileError } from "../../src/core/ports/index.js";
import { caller, project } from "../support/project.js";

const grep = (files, pattern, path) => caller(memoryEnv({ files }))("grep", { pattern, path });

it.each([
  ["^b$", "\uFEFFb\r\na\r\nb", "a:1:b\na:3:b"],
  ["^$", "a\n\nb\n", "a:2:"],
  ["(?i)todo", "ToDo", "a:1:ToDo"],
  ["\\p{Lu}", "é\nÉ", "a:2:É"],
  ['a\\-\\"', 'a-"', 'a:1:a-"'],
  [".*b", "ab", "a:1:ab"],
  ["a\\sb", "a\nb", "[No matches.]"],
])("matches %s line by line", async (pattern, a, expected) => {
  expect(await grep({ a }, pattern)).toBe(expected);
});

it("explains a pattern that it cannot use", async () => {
  await expect(grep({}, "f(")).rejects.toThrow("not a valid regular expression");
  await expect(grep({}, "[[:space:]]")).rejects.toThrow("not JavaScript syntax");
});

it("gives up on a catastrophic pattern and names the place, while the process goes on", async () => {
  let ticks = 0;
  const timer = setInterval(() => ticks++, 10);
  await expect(grep({ a: `b\n${"a".repeat(60)}!` }, "^(a+)+$")).rejects.toThrow("too long at a:2");
  clearInterval(timer);
  expect(ticks).toBeGreaterThan(10);
  expect(await grep({ a: "b" }, "b")).toBe("a:1:b");
});

it("counts lines through a large file, and finds a match across the parts of a huge line", async () => {
  const a = `${"line\n".repeat(300_000)}needle\n`;
  const b = `${"x".repeat(2 ** 20 - 3)}needle${"x".repeat(2 ** 20)}needle\nneedle`;
  expect(await grep({ a, b }, "needle")).toMatch(/^a:300001:needle\nb:1:…x{100}needlex{394}…\nb:2:needle$/);
});

it("stops at 50 KB, saves more, and says that it stopped early", async () => {
  const call = caller(memoryEnv({ files: { a: "match\n".repeat(200_000) } }));
  const shown = await call("grep", { pattern: "match" });
  expect(Buffer.byteLength(shown)).toBeLessThanOrEqual(50_000);
  expect(shown).toContain("there may be more");
  expect(await call("read", { path: /grep on (\S+)/.exec(shown)[1], offset: 9000 })).toMatch(/^a:9000:match/);
});

it("goes on past what it cannot read, and says so", async () => {
  const env = memoryEnv({ files: { a: "x", b: "x", "c/d": "x" } });
  const denying = (method) => async (path, range) =>
    /\/[ac]$/.test(path) ? err(new FileError("permission_denied", path)) : method(path, range);
  const call = caller({ ...env, readFile: denying(env.readFile), readDir: denying(env.readDir) });
  expect(await call("grep", { pattern: "x" })).toMatch(/^b:1:x\n\[Skipped 2 /);
});

it("searches only the files that a glob matches", async () => {
  const { call } = project({ "a.ts": "x", "a.md": "x", "src/b.ts": "x", "src/b.md": "x" });
  expect(await call("grep", { pattern: "x", glob: "*.ts" })).toBe("a.ts:1:x\nsrc/b.ts:1:x");
  expect(await call("grep", { pattern: "x", glob: "src/" })).toBe("src/b.md:1:x\nsrc/b.ts:1:x");
  expect(await call("grep", { pattern: "x", glob: "!*.ts" })).toBe("a.md:1:x\nsrc/b.md:1:x");
});

it("tells a glob that selects no file from a pattern that is in none", async () => {
  const { call } = project({ "src/b.ts": "x" });
  expect(await call("grep", { pattern: "x", path: "src", glob: "src/*.ts" })).toContain("Nothing was searched");
  expect(await call("grep", { pattern: "y", glob: "src/*.ts" })).toBe("[No matches.]");
});

it("shows each line of context once, and a mark between groups", async () => {
  const { call } = project({ a: "x\r\n2\r\nx\r\n4\r\n5\r\n6\r\nx\r\n", b: "1\nx\n3" });
  const lines = ["a:1:x", "a-2-2", "a:3:x", "a-4-4", "--", "a-6-6", "a:7:x", "--", "b-1-1", "b:2:x", "b-3-3"];
  expect(await call("grep", { pattern: "x", context: 1 })).toBe(lines.join("\n"));
});

it.each([4096, 4097])("shows context across the parts of a large file, around line %i", async (line) => {
  const text = (number) => `${number}`.padEnd(255, ".");
  const { call } = project({ a: Array.from({ length: 4100 }, (_, index) => text(index + 1)).join("\n") });
  const shown = await call("grep", { pattern: `^${line}`, context: 2 });
  const expected = [-2, -1, 0, 1, 2].map((step) => ["a", line + step, text(line + step)].join(step ? "-" : ":"));
  expect(shown).toBe(expected.join("\n"));
});
