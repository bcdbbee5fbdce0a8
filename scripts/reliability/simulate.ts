// simulate [HISTORIES] [SEED]: the simulation of test/reliability, for longer than CI can run it.
import fc from "fast-check";
import { poolRaces, simulatePoolRace } from "../../test/reliability/simulated-pool.js";
import { histories, simulate } from "../../test/reliability/simulation.js";

const [total = 100_000, firstSeed = 1] = process.argv.slice(2).map(Number);
const ROUND = 1000;

const tally = {};

async function check(cases, run, seed, numRuns) {
  const property = fc.asyncProperty(cases, (one) => run(one, tally));
  const { failed, counterexample, errorInstance } = await fc.check(property, { seed, numRuns });
  if (!failed) return;
  console.error(`Seed ${seed} fails: ${JSON.stringify(counterexample[0])}\n`, errorInstance);
  process.exit(1);
}

for (let done = 0, seed = firstSeed; done < total; seed++) {
  const count = Math.min(ROUND, total - done);
  await check(histories, simulate, seed, count);
  await check(poolRaces, simulatePoolRace, seed, Math.ceil(count / 10));
  done += count;
  console.log(`Seed ${seed}: ${done} histories kept every promise.`);
}
console.table(Object.fromEntries(Object.entries(tally).sort()));
