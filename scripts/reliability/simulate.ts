// simulate [HISTORIES] [SEED]: the simulation of test/reliability, for longer than CI can run it.
import fc from "fast-check";
import { histories, simulate } from "../../test/reliability/simulation.js";

const [total = 100_000, firstSeed = 1] = process.argv.slice(2).map(Number);
const ROUND = 1000;

const tally = {};
const property = fc.asyncProperty(histories, (history) => simulate(history, tally));
for (let done = 0, seed = firstSeed; done < total; seed++) {
  const numRuns = Math.min(ROUND, total - done);
  const run = await fc.check(property, { seed, numRuns });
  if (run.failed) {
    console.error(`Seed ${seed} fails: ${JSON.stringify(run.counterexample[0])}\n`, run.errorInstance);
    process.exit(1);
  }
  done += numRuns;
  const { operation_started, tool_started, crash, powerLoss, writeFailure, close } = tally;
  console.log(
    `Seed ${seed}: ${done} histories kept every promise, with ${operation_started} operations, ${tool_started} tool starts,`,
    `${crash} crashes, ${powerLoss} losses of power, ${writeFailure} failed writes and ${close} closes.`,
  );
}
