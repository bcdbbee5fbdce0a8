// Queues runs on one engine in this process, waits for all, and prints the measurements as a line of JSON.
// Usage: node queued.mjs <driver> <url of an empty database> <runs> <turns>
//
// A turn is a request to an instant model and a call of an instant tool that has an effect. One more request gives the
// answer. A driver exports open({ url, counts }), which resolves to:
//   runAll(ids, turns)    queues a run for each id, and gives their answers
//   close()
import assert from "node:assert/strict";
import pg from "pg";

const [peer, url, ...shape] = process.argv.slice(2);
const [runs, turns] = shape.map(Number);
const counts = { statements: 0, modelCalls: 0, toolCalls: 0 };
const { query } = pg.Client.prototype;
pg.Client.prototype.query = function (...args) {
  counts.statements++;
  return query.apply(this, args);
};

const engine = await (await import(`./drivers/${peer}.mjs`)).open({ url, counts });
const idsOf = (name, length) => Array.from({ length }, (_, at) => `${name}-${at}`);
await engine.runAll(idsOf("warm-up", 10), 5);
Object.assign(counts, { statements: 0, modelCalls: 0, toolCalls: 0 });

const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
const answers = await engine.runAll(idsOf("run", runs), turns);
const [ms, { user, system }] = [performance.now() - start, process.cpuUsage(cpuBefore)];
assert.deepEqual(answers, Array(runs).fill("Done"));
assert.equal(counts.toolCalls, runs * turns);
assert.equal(counts.modelCalls, runs * (turns + 1));
console.log(JSON.stringify({ ms, cpuMs: (user + system) / 1000, statements: counts.statements }));
await engine.close();
