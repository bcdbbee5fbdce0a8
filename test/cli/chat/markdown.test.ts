import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { drawMarkdown } from "../../../src/cli/chat/markdown.js";

const drawn = (text) => stripVTControlCharacters(drawMarkdown(text));

test.each([
  ["## A **bold** [link](https://a.example)", "A bold link (https://a.example)"],
  ["See __init__.py, and 2 * 3 * 4", "See __init__.py, and 2 * 3 * 4"],
  ["```\n# **code**\n```\n**text**", "```\n# **code**\n```\ntext"],
  ["\x1b[2J &#x202e;", "\\u001b[2J \\u202e"],
])("%j is drawn as %j", (text, expected) => {
  expect(drawn(text)).toBe(expected);
});

test("a long item is wrapped at words, under its own text", () => {
  const [first, ...rest] = drawn(`- ${"word ".repeat(100)}`).split("\n");
  expect(first).toMatch(/^•( word)+$/);
  expect(rest.join("\n")).toMatch(/^( ( word)+\n?)+$/);
});
