// parcel-process.mjs DIR: works on a return until it is done. Its effects are lines of DIR/ledger, and after its
// DIE_AFTER-th line or event it kills itself.
import { appendFileSync } from "node:fs";
import { AgentHarness, Session } from "../../dist/core.js";
import { sqliteStorage } from "../../dist/sqlite.js";
import { scriptedModel } from "../../dist/testing.js";

const [dir] = process.argv.slice(2);
let left = Number(process.env.DIE_AFTER);
const pass = () => --left === 0 && process.kill(process.pid, "SIGKILL");
const effect = (name) => () => pass(appendFileSync(`${dir}/ledger`, `${name}\n`)) || name;

const returnParcel = {
  name: "return_parcel",
  parameters: { type: "object" },
  replay: "steps",
  async execute(_, ctx) {
    await ctx.step("label", effect("label"));
    await ctx.waitFor("parcel", { timeoutMs: 14 * 86_400_000 });
    return ctx.step("refund", effect("refund"));
  },
};
const { harness } = await AgentHarness.create({
  session: await Session.open(sqliteStorage(`${dir}/store.db`), "customer-42"),
  model: scriptedModel([{ toolCalls: [{ name: "return_parcel" }] }, "Done."]),
  tools: [returnParcel],
});
harness.subscribe(({ type }) => /^(tool_start|run_suspend|signal_received|tool_end)$/.test(type) && pass());
let outcome = await harness.prompt("Return order 1042", { runId: "r" });
if (outcome.waiting) {
  await harness.signal("parcel", true, { id: "webhook" });
  outcome = await harness.resume();
}
console.log(JSON.stringify(outcome));
await harness.close();
