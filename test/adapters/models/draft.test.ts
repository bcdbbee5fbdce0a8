import { expect, test } from "vitest";
import { finishContent } from "../../../src/adapters/models/draft.js";

const callWith = (value) =>
  finishContent({ content: [{ type: "toolCall", name: "t", json: `{"a":"\\\\","order":${value}}` }] }, new Map())[0];

test.each(["1234567890123456789", "-9007199254740993", "100000000000000000000000", "9".repeat(400)])(
  "an argument that would be rounded becomes a string of its digits (%#)",
  (value) => expect(callWith(value).args.order).toBe(value),
);

test.each([
  ...["9007199254740992", "6.022e23", "0.12345678901234567890", "12345678901234567890.5"],
  ...['"1234567890123456789"', '"\\" 1234567890123456789"'],
])("the argument %s is taken as it is", (value) => expect(callWith(value).args.order).toEqual(JSON.parse(value)));
