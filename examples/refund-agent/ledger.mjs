import { appendFileSync, readFileSync } from "node:fs";

/** A stand-in for a payment service: a file with a line for each refund. It pays as often as it is asked to. */
export function ledger(file) {
  appendFileSync(file, "");
  const refunds = () =>
    readFileSync(file, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return {
    refunds,
    /** An order is worth its number in cents. */
    total: async (order) => Number(order) / 100,
    async refund(order, key) {
      appendFileSync(file, `${JSON.stringify({ order, key })}\n`);
      return { order, key };
    },
    findRefund: async (key) => refunds().find((refund) => refund.key === key),
  };
}
