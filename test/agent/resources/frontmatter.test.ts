import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { SKILLS } from "../../../src/agent/resources/skills.js";

const parse = (text) => SKILLS.parse(text, "/skills/folder/SKILL.md");
const parseFields = (fields) => parse(`---\n${fields}\n---\nBody`);

test.each([
  ["description: Use when: it rains", "Use when: it rains"],
  ["description: One\n  two: three\n\n  Keywords: four", "One two: three\nKeywords: four"],
  ["description: One\nand two\nlicense: MIT", "One and two"],
  ["description: See\nhttps://example.com/a", "See https://example.com/a"],
  ["description:\n  On the next line", "On the next line"],
  ["description: Fix issue #12 in C# # a comment", "Fix issue #12 in C#"],
  ['description: "A \\"quote\\"\\u0021" # a comment', 'A "quote"!'],
  ['description: "Quoted" and then not', '"Quoted" and then not'],
  ["description: >-\n  Folded\n  text\ntags: [", "Folded text"],
  ["description: |\n  # Kept\n  ---\n  lines\n# dropped", "# Kept\n---\nlines"],
  ["description: >\nNot indented", "Not indented"],
  ["description: [Beta] Try it", "[Beta] Try it"],
  ["description: **Bold** <b> & more", "**Bold** <b> & more"],
  ["description: & then", "& then"],
  ["description: !important Read first", "!important Read first"],
  ["description: 1.10", "1.10"],
  ["Description :\tTidy  ", "Tidy"],
  ["  name: a\n  description: Indented", "Indented"],
  ["summary: &s Shared\ndescription: *s", "Shared"],
  ['{ "name": "a", "description": "JSON" }', "JSON"],
  ["description: Ours\nmetadata:\n  description: Theirs\n  @scope/x: 1\n - bad", "Ours"],
])("the frontmatter %j describes its skill as %j", async (fields, description) => {
  expect(await parseFields(fields)).toMatchObject({ description, body: "Body" });
});

test("a title or a comment may come before the frontmatter, and stays in the body", async () => {
  expect(await parse("\n# Title\n\n---  \ndescription: d\n---\nBody\n\n---\n\nMore")).toMatchObject({
    body: "# Title\n\nBody\n\n---\n\nMore",
  });
  expect(await parse("<!--\nLicence\n-->\n---\ndescription: d\n---")).toMatchObject({ description: "d" });
});

test.each([
  ["true", true],
  ['"True"', true],
  ["yes # for now", true],
  ["false", undefined],
])("disable-model-invocation: %s makes hidden %s", async (value, hidden) => {
  expect((await parseFields(`description: d\ndisable-model-invocation: ${value}`)).hidden).toBe(hidden);
});

test.each([
  ["", /no frontmatter/],
  ["Write this:\n```\n---\ndescription: An example\n---\n```", /no frontmatter/],
  ["---\ndescription: d\n\nBody", /never closed/],
  ["---\nname: a\n---\ndescription: In the body", /no description/],
  ["---\ndescription: ~\n---", /no description/],
  ['---\ndescription: " "\n---', /no description/],
  [`---\ndescription: &a ${"[".repeat(70_000)}\n---`, /64 KiB/],
])("unfit file %# is refused, naming the cause", async (text, cause) => {
  await expect(parse(text)).rejects.toThrow(cause);
});

test("an alias bomb is never expanded: it is refused as a description, and ignored elsewhere", async () => {
  const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
  const bomb = ["a0: &a0 x", ...levels].join("\n");
  await expect(parseFields(`${bomb}\ndescription: *a30`)).rejects.toThrow(/"description" is not text/);
  expect(await parseFields(`${bomb}\ndescription: Fine`)).toMatchObject({ description: "Fine" });
});

const pieces = [
  ..."\n\n  \t:#-'\"|>&*![]{},%@`\\é😀",
  "---",
  "...",
  ": ",
  "word",
  "name",
  "description:",
  "null",
  "a b",
];
const soup = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 40 });

test("whatever a YAML library writes is read back, beside a broken field too", async () => {
  const style = fc.constantFrom("PLAIN", "QUOTE_DOUBLE", "QUOTE_SINGLE", "BLOCK_FOLDED", "BLOCK_LITERAL");
  const property = fc.asyncProperty(soup, style, async (text, defaultStringType) => {
    const description = text.trim();
    fc.pre(description !== "");
    const options = { defaultStringType, defaultKeyType: "PLAIN", lineWidth: 30, minContentWidth: 5 };
    const yaml = stringify({ description }, options);
    expect((await parseFields(`${yaml}broken: [@`)).description).toBe(description);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("any frontmatter gives a whole skill or one of our own messages", async () => {
  const property = fc.asyncProperty(soup, soup, async (before, after) => {
    const result = await parseFields(`${before}\ndescription:${after}`).catch((error) => error);
    if (result instanceof Error) expect(result.message).toMatch(/^Its? /);
    else
      expect(result).toMatchObject({ name: expect.stringMatching(/^.+$/), description: expect.stringMatching(/\S/) });
  });
  await fc.assert(property, { seed: 2, numRuns: 2000 });
});
