import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { askUser } from "../../agent/ask-user.js";
import { subagent } from "../../agent/subagent.js";
import { defineTool, type Tool } from "../../core/ports/index.js";

// The tools of the web demo's shop. They do nothing outside the process.

const DAY = 86_400_000;
const order = z.object({ order: z.string() });

const lookUpOrder = defineTool({
  name: "look_up_order",
  description: "An order's item, total and delivery",
  parameters: order,
  readOnly: true,
  execute: ({ order }) =>
    sleep(120, { order, item: "Gooseneck kettle, 1 litre", cents: 8900, delivered: "9 days ago" }),
});

const searchPolicy = defineTool({
  name: "search_policy",
  description: "Searches the shop's terms",
  parameters: z.object({ query: z.string() }),
  readOnly: true,
  execute: () => sleep(200, "4.2 Goods that arrive damaged are refunded in full within 30 days of delivery."),
});

const issueRefund = defineTool({
  name: "issue_refund",
  description: "Refunds an order",
  parameters: order.extend({ cents: z.number().int().positive(), reason: z.string() }),
  needsApproval: true,
  approvalTimeoutMs: 2 * DAY,
  execute: ({ order, cents }) => sleep(250, { refund: `re_${order}`, cents }),
});

/** Its warehouse never answers, so every call ends as uncertain. */
const shipReplacement = defineTool({
  name: "ship_replacement",
  description: "Sends the order's item again",
  parameters: order.extend({ speed: z.string() }),
  timeoutMs: 800,
  execute: (_args, { signal }) => sleep(DAY, "Shipped.", { signal }),
});

const returnParcel = defineTool({
  name: "return_parcel",
  description: "Sends a return label, and refunds the order when the parcel is back",
  parameters: order,
  replay: "steps",
  background: true,
  async execute({ order }, ctx) {
    await ctx.step("send label", () => sleep(150));
    const data = { order, example: '{ "intact": true }' };
    const parcel = await ctx.waitFor(`parcel:${order}`, { data, timeoutMs: 14 * DAY });
    return parcel === undefined ? "It never came back." : ctx.step("refund", () => ({ refund: `re_${order}` }));
  },
});

const waitDays = defineTool({
  name: "wait_days",
  description: "Waits before following up",
  parameters: z.object({ days: z.number() }),
  readOnly: true,
  execute: ({ days }, ctx) => ctx.sleep(days * DAY),
});

const trackCourier = defineTool({
  name: "track_courier",
  description: "Follows a courier to the door",
  parameters: order.extend({ stops: z.number() }),
  readOnly: true,
  async execute({ stops }, { update, signal }) {
    for (let left = stops; left > 0; left--) {
      update(`${left} stops to go`);
      await sleep(2000, undefined, { signal });
    }
    return "Delivered.";
  },
});

export const SUPPORT_TOOLS: Tool[] = [
  lookUpOrder,
  subagent({ name: "check_policy", description: "Says what the shop's terms allow", tools: [searchPolicy] }),
  issueRefund,
  shipReplacement,
  returnParcel,
  waitDays,
  trackCourier,
  askUser(),
];
