import { Validator } from "@cfworker/json-schema";
import { openRpcDocument } from "belay-harness/rpc";
import { expect, test } from "vitest";
import { referencePage } from "./reference.js";

const document = JSON.parse(JSON.stringify(openRpcDocument()));

test("the reference page is up to date", async () => {
  await expect(referencePage(document)).toMatchFileSnapshot("../../docs/rpc-reference.md");
});

test("the OpenRPC document's references resolve, and its schemas tell good parameters from bad", () => {
  const referred = new Set(JSON.stringify(document).match(/(?<="\$ref":")[^"]+/g));
  const defined = Object.keys(document.components.schemas).map((name) => `#/components/schemas/${name}`);
  expect([...referred].sort()).toEqual(defined.sort());
  const { params } = document.methods.find(({ name }) => name === "lane/prompt");
  const validator = new Validator({ ...params.find(({ name }) => name === "prompt").schema, ...document }, "2019-09");
  expect(["Hi", [{ type: "text" }]].map((prompt) => validator.validate(prompt).valid)).toEqual([true, false]);
});

test("every object and enum has a name of its own, so a code generator need number none", () => {
  const unnamed = [];
  const named = new Set(Object.values(document.components.schemas));
  JSON.stringify(document, (key, value) => {
    if (key !== "properties" && (value?.properties || value?.enum) && !named.has(value)) unnamed.push(value);
    return value;
  });
  expect(unnamed).toEqual([]);
  expect(Object.keys(document.components.schemas)).toEqual(expect.arrayContaining(["RunEndEvent", "UserMessage"]));
});
