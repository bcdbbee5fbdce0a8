import type { Outcome } from "../../core/session/records.js";
import type { Pool } from "../../pool/pool.js";

// The sessions that a visitor finds. Each is really run, so its log is what such a run leaves.

const RECEIPT = {
  type: "file",
  name: "receipt-1042.txt",
  mimeType: "text/plain",
  data: btoa("Order 1042: kettle, $89.00\n"),
} as const;

/** Starts a refund, and stops the pool dead in the middle of it. The next pool goes on with the run. */
export async function leaveCutOffRun(pool: Pool): Promise<void> {
  const lane = pool.lane("ticket-4821");
  await new Promise((started, failed) => {
    const prompt = [
      { type: "text", text: "My kettle arrived broken. Can I get a refund for order 1042?" },
      RECEIPT,
    ] as const;
    pool
      .watch(lane.session, ({ type }) => type === "tool_start" && started(type))
      .then(() => lane.submit([...prompt]))
      .catch(failed);
  });
  await pool.close({ graceMs: 0 });
}

/** Leaves a session in each state. */
export async function startSessions(pool: Pool): Promise<void> {
  const say = async (id: string, text: string, turns?: number) =>
    (await pool.lane(id).submit(text, { budget: turns ? { turns } : undefined })).wait();
  const askedIn = (outcome: Outcome) => outcome.pending?.[0]?.callId ?? "";

  async function lowered(id: string) {
    const asked = askedIn(await say(id, "The lid of order 1017 is damaged."));
    const args = { order: "1017", cents: 2500, reason: "Only the lid is damaged" };
    await (await pool.lane(id).approve(asked, { args, by: "dana@shop.example" })).wait();
  }

  async function denied(id: string) {
    const asked = askedIn(await say(id, "Refund order 988, please."));
    await (await pool.lane(id).deny(asked, "Already refunded in March", { by: "sam@shop.example" })).wait();
  }

  async function branched(id: string) {
    await say(id, "Hello!");
    const { snapshot, unsubscribe } = await pool.watch(id, () => {});
    unsubscribe();
    await say(id, "What can you do?");
    await pool.lane(id).navigateTree(snapshot.lanes[0]?.leafId ?? null);
    await say(id, "Where is order 1088?");
  }

  await Promise.all([
    lowered("ticket-4790"),
    denied("ticket-4793"),
    branched("ticket-4798"),
    say("ticket-4802", "Please send the invoice for my last purchase."),
    say("ticket-4805", "Please follow up with me in a few days."),
    say("ticket-4807", "What is the status of order 1051?", 1),
    pool.lane("ticket-4810").submit("What are your opening hours?"),
    say("ticket-4812", "I’d like to return order 1063."),
    say("ticket-4815", "Order 1077 never arrived."),
    say("ticket-4818", "I have moved. Can you change the address of order 1090?"),
    pool.lane("ticket-4824").submit("Can you track the courier for order 1101?"),
  ]);
}
