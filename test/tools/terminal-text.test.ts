import { expect, it } from "vitest";
import { terminalText } from "../../src/tools/terminal-text.js";

it.each([
  ["colours", "\x1b[1;32mok\x1b[0m\x1b(B\n", "ok\n"],
  ["a progress line", "10%\r50%\r100%\ndone", "100%\ndone"],
  ["a shorter line over an erased one", "downloading\r\x1b[Kdone\n", "done\n"],
  ["a spinner", "wait -\b\\\b|\bok", "wait ok"],
  ["a display of several lines", "a 1\nb 1\n\x1b[2A\x1b[2K\x1b[Ga 2\nb 2\n", "a 2\nb 2\n"],
  ["a display that is erased", "kept\nx\ny\n\x1b[2F\x1b[Jend", "kept\nend"],
  ["a link and a title", "\x1b]8;;http://a\x1b\\text\x1b]8;;\x1b\\\x1b]0;title\x07", "text"],
  ["CRLF and tabs", "a\tb\r\n\r\nc\r\n", "a\tb\n\nc\n"],
  ["all that came before the screen was cleared", "error\n\x1b[2J\x1b[Hnext", "error\nnext"],
  ["a long line whole", `\x1b[0m${"🙂x".repeat(5000)}\r\n`, `${"🙂x".repeat(5000)}\n`],
  ["no more rows for a huge move", "a\x1b[999999999B\rb", "a\nb"],
])("shows %s", (_, output, shown) => {
  expect(terminalText(output)).toBe(shown);
});
