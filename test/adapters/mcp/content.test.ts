import { expect, test } from "vitest";
import { contentOf } from "../../../src/adapters/mcp/content.js";

const text = (value) => ({ type: "text", text: value });
const image = { type: "image", mimeType: "image/jpeg", data: "AAEC" };
const resource = (fields) => ({ type: "resource", resource: { uri: "a:b", ...fields } });

test.each([
  ["nothing", {}, []],
  ["structure alone", { structuredContent: { a: 1 } }, [text('{"a":1}')]],
  [
    "structure that the text repeats",
    { content: [text('{ "a": 1 }')], structuredContent: { a: 1 } },
    [text('{ "a": 1 }')],
  ],
  [
    "structure with a summary",
    { content: [text("Done")], structuredContent: { a: 1 } },
    [text("Done"), text('{"a":1}')],
  ],
  [
    "an untidy image",
    { content: [{ ...image, mimeType: "image/JPG", data: "data:image/jpeg;base64,AA\nEC" }] },
    [image],
  ],
  ["an image as a resource", { content: [resource({ mimeType: "image/jpeg", blob: "AAEC" })] }, [image]],
  [
    "text as a blob",
    { content: [resource({ mimeType: "text/csv", blob: btoa("1,2") })] },
    [text("[Resource a:b]\n1,2")],
  ],
  [
    "audio",
    { content: [{ type: "audio", mimeType: "audio/wav", data: "AA" }] },
    [text(expect.stringContaining("audio/wav"))],
  ],
  ["an unknown block", { content: [{ type: "new" }, text("kept")] }, [text('{"type":"new"}'), text("kept")]],
])("a result with %s reaches the model", (_, result, expected) => {
  expect(contentOf(result)).toEqual(expected);
});

test("text is cut at 50 KB between characters, images at 20, and the model is told", () => {
  const blocks = contentOf({ content: [text(`x${"😀".repeat(20_000)}`), text("more"), ...Array(25).fill(image)] });
  expect(blocks).toEqual([
    text(`x${"😀".repeat(12_799)}`),
    ...Array(20).fill(image),
    text(expect.stringContaining("80005 bytes")),
    text(expect.stringContaining("25 images")),
  ]);
});
