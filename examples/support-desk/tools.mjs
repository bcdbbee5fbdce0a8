import { appendFile } from "node:fs/promises";
import { askUser, defineTool, ToolError } from "belay-harness";
import { z } from "zod";

const ORDERS = [
  { order: "1042", customer: "ada", item: "a kettle", dollars: 40 },
  { order: "1043", customer: "ada", item: "a bicycle", dollars: 900 },
  { order: "2001", customer: "bob", item: "a lamp", dollars: 60 },
];

/** Who the customer is comes from the server, and never from the model. */
function orderOf(number, { context }) {
  const found = ORDERS.find(({ order, customer }) => order === number && customer === context?.customer);
  if (!found) throw new ToolError(`You have no order ${number}.`);
  return found;
}

const parameters = z.object({ order: z.string() });

const lookUpOrder = defineTool({
  name: "look_up_order",
  description: "Find one of the customer's orders",
  parameters,
  readOnly: true,
  execute: ({ order }, ctx) => orderOf(order, ctx),
});

const refund = defineTool({
  name: "refund",
  description: "Refund an order in full. A supervisor approves it first",
  parameters,
  needsApproval: true,
  // The customer can go on talking while the supervisor is away.
  background: true,
  once: ({ order }) => order,
  async execute({ order }, ctx) {
    const { dollars } = orderOf(order, ctx);
    await appendFile("refunds.jsonl", `${JSON.stringify({ order, dollars, key: ctx.idempotencyKey })}\n`);
    return `Refunded $${dollars} for order ${order}.`;
  },
});

export const tools = [lookUpOrder, refund, askUser()];
