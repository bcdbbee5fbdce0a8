import { chmodSync, lstatSync, readFileSync, symlinkSync } from "node:fs";
import { expect, it } from "vitest";
import { memoryEnv } from "../../src/adapters/env/memory.js";
import { caller, project } from "../support/project.js";

async function edited(content, oldText, newText) {
  const env = memoryEnv({ files: { a: content } });
  await caller(env)("edit", { path: "a", oldText, newText });
  return Buffer.from((await env.readFile("a")).value);
}

it.each([
  ["LF text in a CRLF file", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"],
  ["CRLF text in an LF file", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
  ["a passage between line endings", "a\r\nb\r\nc", "\nb\n", "\n", "a\r\nc"],
  ["the last line of a CRLF file", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
  ["mixed line endings", "a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"],
  ["the first line after a BOM", "\uFEFFé\nb", "é", "🙂", "\uFEFF🙂\nb"],
  ["past a no-break space", "a\u00A0= 1;", "a = 1", "a = 2", "a\u00A0= 2;"],
  ["within curly quotes", "“it’s old” – x", `"it's old" -`, `"it's new" -`, "“it’s new” – x"],
  ["an exact match beside a lookalike", "'a' ‘a’", "'a'", "'b'", "'b' ‘a’"],
  ["dollar signs", "a b", "b", "$& $1 $$ $`", "a $& $1 $$ $`"],
])("edits %s and keeps every other byte", async (_, content, oldText, newText, expected) => {
  expect(String(await edited(content, oldText, newText))).toBe(expected);
});

it("edits ASCII in a Latin-1 file, and refuses to mix encodings", async () => {
  const file = Buffer.from("café\nold\n", "latin1");
  expect((await edited(file, "old", "new")).toString("latin1")).toBe("café\nnew\n");
  await expect(edited(file, "old", "né")).rejects.toThrow("not UTF-8");
  await expect(edited(file, "caf\uFFFD", "x")).rejects.toThrow("not UTF-8");
});

it.each([
  ["a", "b", "x", "is not in a"],
  ["a\nb\na", "a", "x", "lines 1 and 3"],
  ["‘a’\n’a’", "'a'", "x", "lines 1 and 2"],
  ["x\nname\u200B = 1", "name = 1", "x", 'line 2, where the file goes on with "<U+200B> = 1" and oldText with " = 1"'],
  ["if (a)\n\tb", "if (a)\n  b", "x", 'goes on with "\\tb"'],
  ["aaa", "aa", "x", "more than once"],
  ["a", "a", "a", "the same"],
  ["a\0", "a", "x", "binary"],
])("refuses to edit %j at %j", async (content, oldText, newText, message) => {
  await expect(edited(content, oldText, newText)).rejects.toThrow(message);
});

it("loses no edit when lanes change one file at once by different names, and keeps mode and symlink", async () => {
  const numbers = Array.from({ length: 12 }, (_, n) => n);
  const { env, at } = project({ a: numbers.map((n) => `<${n}>`).join("") });
  chmodSync(at("a"), 0o751);
  symlinkSync("a", at("link"));
  const edit = (n) => caller(env)("edit", { path: n % 2 ? "a" : "link", oldText: `<${n}>`, newText: `${n},` });
  await Promise.allSettled([99, ...numbers].map(edit));
  expect(readFileSync(at("a"), "utf8")).toBe(`${numbers},`);
  expect(lstatSync(at("a")).mode & 0o777).toBe(0o751);
  expect(lstatSync(at("link")).isSymbolicLink()).toBe(true);
});

it("replaces every occurrence on request, each with the ending of its own line", async () => {
  const { call, at } = project({ "a.txt": "x one\r\nx two\nxx" });
  const report = await call("edit", { path: "a.txt", oldText: "x", newText: "x\n$&", replaceAll: true });
  expect(report).toBe("Edited a.txt in 4 places, from line 1 to 3.");
  expect(readFileSync(at("a.txt"), "utf8")).toBe("x\r\n$& one\r\nx\n$& two\nx\n$&x\n$&");
});

it("makes several edits in the file as it was, in any order", async () => {
  const { call, at } = project({ "a.txt": "left\r\nright\r\nend end\r\n" });
  const edits = [
    { oldText: "end", newText: "stop", replaceAll: true },
    { oldText: "right\n", newText: "left\n" },
    { oldText: "left\n", newText: "right\n" },
  ];
  await call("edit", { path: "a.txt", edits });
  expect(readFileSync(at("a.txt"), "utf8")).toBe("right\r\nleft\r\nstop stop\r\n");
});

it.each([
  [
    "one is missing",
    {
      edits: [
        { oldText: "one", newText: "1" },
        { oldText: "six", newText: "6" },
      ],
    },
    "Edit 2 of 2 failed",
  ],
  [
    "two overlap",
    {
      edits: [
        { oldText: "one t", newText: "" },
        { oldText: "two", newText: "2" },
      ],
    },
    "overlap at line 1",
  ],
  ["there is none", { edits: [] }, "Give both oldText and newText"],
  ["newText is left out", { oldText: "one" }, "Give both oldText and newText"],
])("makes no edit if %s", async (_name, args, message) => {
  const { call, at } = project({ "a.txt": "one two" });
  await expect(call("edit", { path: "a.txt", ...args })).rejects.toThrow(message);
  expect(readFileSync(at("a.txt"), "utf8")).toBe("one two");
});
