import { expect, test } from "vitest";
import { allowanceFor } from "../../src/agent/allowances.js";
import { CONSENT_REASON } from "../../src/agent/guards.js";

const agent = { harness: { getTools: () => [{ name: "bash" }, { name: "shop__order", needsApproval: true }] } };
const ls = { toolName: "bash", args: { command: " ls " } };

test.each([
  ["consent to a command", { ...ls, reason: CONSENT_REASON }, "bash: ls"],
  ["a tool that always asks", { toolName: "shop__order", args: {} }, "shop__order"],
  ["a guard's question", ls, undefined],
  ["the repeat of an uncertain command", { ...ls, reason: CONSENT_REASON, repeats: "c1" }, undefined],
  ["the repeat of an uncertain call", { toolName: "shop__order", args: {}, repeats: "c1" }, undefined],
])("always, said to %s, allows no more than it should", (_, call, allowed) => {
  expect(allowanceFor(agent, call)).toBe(allowed);
});
