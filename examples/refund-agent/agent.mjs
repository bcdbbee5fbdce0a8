import { AgentHarness, defineTool } from "belay-harness";
import { z } from "zod";

/** An agent that refunds each order at most once, whatever crashes and however often it is asked. */
export function refundAgent({ session, model, payments }) {
  const refund = defineTool({
    name: "issue_refund",
    description: "Refund an order in full",
    parameters: z.object({ order: z.string() }),
    needsApproval: async ({ order }) => (await payments.total(order)) > 100,
    once: ({ order }) => order,
    execute: ({ order }, ctx) => payments.refund(order, ctx.idempotencyKey),
    // Where the payment service can say what became of a request, "at most once" becomes "exactly once".
    recover:
      payments.findRefund &&
      (async (_args, ctx) => {
        const found = await payments.findRefund(ctx.idempotencyKey);
        return found ? { status: "done", result: found } : { status: "not_run" };
      }),
  });
  return AgentHarness.create({
    session,
    model,
    tools: [refund],
    systemPrompt: "You handle refund requests for a shop.",
    budget: { turns: 10 },
  });
}
