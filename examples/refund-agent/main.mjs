// node main.mjs "Refund order 1042"      with ANTHROPIC_API_KEY or OPENAI_API_KEY set
// node main.mjs approve CALL             orders above 10000 wait for this
import { modelFromEnvironment, Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { refundAgent } from "./agent.mjs";
import { ledger } from "./ledger.mjs";

const [input, callId] = process.argv.slice(2);
const session = await Session.open(sqliteStorage("refunds.db"), "support");
const { harness, suspended } = await refundAgent({
  session,
  model: modelFromEnvironment(),
  payments: ledger("ledger.jsonl"),
});

if (input === "approve") console.log(await harness.approve(callId));
else {
  for (const lane of suspended) console.log(await lane.resume());
  if (input) console.log(await harness.prompt(input));
}
await harness.close();
