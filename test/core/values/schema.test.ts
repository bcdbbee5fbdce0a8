import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { readLeniently } from "../../../src/core/values/lenient.js";
import { compileSchema } from "../../../src/core/values/schema.js";

const Shape = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("circle"), size: z.number() }),
  z.strictObject({ kind: z.literal("label"), size: z.string(), font: z.string() }),
]);
const Tree = z.object({
  n: z.int(),
  get children() {
    return z.array(Tree).optional();
  },
});
const Args = z.strictObject({
  path: z.string(),
  offset: z.int().min(1).optional(),
  price: z.number().optional(),
  all: z.boolean().optional(),
  tags: z.array(z.string()).optional(),
  note: z.string().regex(/^\w*$/).nullable().optional(),
  id: z.union([z.string(), z.number()]).optional(),
  mode: z.enum(["fast", "safe"]).optional(),
  shape: Shape.optional(),
  tree: Tree.optional(),
});
const { json } = compileSchema(Args, "Args");

test("a schema is converted once, and each user gets a copy", () => {
  const input = vi.fn(() => ({ type: "object", properties: {} }));
  const schema = { "~standard": { jsonSchema: { input } } };
  compileSchema(schema, "Args").json.properties.tenant = { const: "first" };
  expect(compileSchema(schema, "Args").json).toEqual({ type: "object", properties: {} });
  expect(input).toHaveBeenCalledOnce();
});

describe("lenient arguments", () => {
  test.each([
    [
      { offset: "2", price: "19.990", all: "False" },
      { offset: 2, price: 19.99, all: false },
    ],
    [{ offset: null, mode: null, note: null }, { note: null }],
    [{ tags: '["a", "1"]' }, { tags: ["a", "1"] }],
    [{ shape: '{"kind":"circle","size":"2"}' }, { shape: { kind: "circle", size: 2 } }],
    [{ tree: { n: 1, children: [{ n: "2", children: null }] } }, { tree: { n: 1, children: [{ n: 2 }] } }],
  ])("%j has one reading", (given, read) => {
    expect(readLeniently(json, given)).toEqual(read);
  });

  test.each([
    { path: "[1]", id: "2", note: "null" },
    { path: null, unknown: null },
    { path: 7, tags: "a,b", all: "1" },
    { offset: "1.000", price: "1,5" },
    { offset: "007", price: "1e999" },
    { offset: "1234567890123456789", price: "" },
    { shape: { kind: "label", size: "2" } },
  ])("%j is left as it is", (given) => {
    expect(readLeniently(json, given)).toEqual(given);
  });

  test("a malformed or circular schema changes nothing", () => {
    const properties = { a: { $ref: "#/properties/a" }, b: { $ref: "#/none" }, c: { enum: 1 } };
    expect(readLeniently({ properties }, { a: "1", b: "1", c: "1" })).toEqual({ a: "1", b: "1", c: "1" });
  });

  test("valid arguments are never changed, and invalid ones always get a reason", async () => {
    const plain = compileSchema(json, "Args");
    const field = fc.oneof(fc.constantFrom("2", "true", "[]", null, 2, "fast"), fc.jsonValue({ maxDepth: 2 }));
    const given = fc.dictionary(fc.constantFrom(...Object.keys(json.properties)), field, {
      maxKeys: 2,
      noNullPrototype: true,
    });
    const property = fc.asyncProperty(given, async (fields) => {
      const args = { path: "a", ...fields };
      const parsed = await plain.parse(args);
      if (parsed.ok) expect(readLeniently(json, args)).toEqual(args);
      else expect(parsed.error).toMatch(/^\w[^\n]*: /);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("a plain JSON Schema's refusal", () => {
  const refusal = async (args) => (await compileSchema(json, "Args").parse(args)).error.split("\n");

  test("names every bad field once", async () => {
    expect(await refusal({ glob: "*", offset: 0, price: "x", tags: [1], mode: "slow", note: "a b", id: true })).toEqual(
      [
        "path: is required.",
        "offset: 0 is less than 1.",
        "price: must be of type number, not string.",
        "tags.0: must be of type string, not number.",
        "note: must match the pattern ^\\w*$",
        "id: must be of type string or number, not boolean.",
        'mode: must be "fast" or "safe".',
        "glob: is not allowed here. The fields are: path, offset, price, all, tags, note, id, mode, shape, tree.",
      ],
    );
  });

  test("speaks only of the branch that a tag chose", async () => {
    expect(await refusal({ path: "a", shape: { kind: "circle", size: "big" } })).toEqual([
      "shape.size: must be of type number, not string.",
    ]);
  });

  test("counts the faults that it does not list", async () => {
    expect((await refusal({ path: "a", tags: Array(100).fill(1) })).at(-1)).toBe("And 70 more.");
  });
});
