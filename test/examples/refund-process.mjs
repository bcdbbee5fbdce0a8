// The refund example in a process of its own, which kills itself where it is told to.
import { join } from "node:path";
import { Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import { refundAgent } from "../../examples/refund-agent/agent.mjs";
import { ledger } from "../../examples/refund-agent/ledger.mjs";

const { dir, order = "1042", kill, canRecover, approve } = JSON.parse(process.argv[2]);
const dieAt = (moment) => kill === moment && process.kill(process.pid, "SIGKILL");
const real = ledger(join(dir, "ledger.jsonl"));
const payments = {
  total: real.total,
  findRefund: canRecover ? real.findRefund : undefined,
  async refund(...args) {
    dieAt("before");
    const receipt = await real.refund(...args);
    dieAt("during");
    return receipt;
  },
};

// This model tries again until it has seen a success.
const model = scriptedModel(({ messages }) => {
  const last = messages.at(-1);
  if (last.role !== "toolResult" || last.isError) return { toolCalls: [{ name: "issue_refund", args: { order } }] };
  dieAt("after");
  return "Refunded.";
});

try {
  const session = await Session.open(sqliteStorage(join(dir, "store.db")), "s");
  const { harness } = await refundAgent({ session, model, payments });
  console.log(JSON.stringify(await (approve ? harness.approve(approve) : harness.prompt("Refund it", { runId: "r" }))));
  await harness.close();
} catch ({ code }) {
  console.log(JSON.stringify({ code }));
}
