// Each feature through each interface, on a small input and a large one. Usage: node wide.mjs [pattern]
// A case is { sizes, prepare?, measure }. Each measurement is a process of its own, and asserts that the work was done.
import { inScratch, median, node, printTable, round } from "./measure.mjs";
import commandLine from "./wide/command-line.mjs";
import hosts from "./wide/hosts.mjs";
import library from "./wide/library.mjs";
import waiting from "./wide/waiting.mjs";

const cases = { ...library, ...waiting, ...commandLine, ...hosts };
const [name = "", size, dir] = process.argv.slice(2);

/** Times `work`. With `count`, gives the time of one of that many. */
async function time(work, count = 1) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / count;
}

if (dir) {
  const ms = await cases[name].measure({ size: Number(size), dir, time });
  console.log(JSON.stringify({ ms }));
} else {
  const rows = [];
  for (const [label, { sizes, prepare }] of Object.entries(cases).filter(([label]) => label.match(name))) {
    const cells = [];
    for (const count of sizes) {
      await inScratch(async (scratch) => {
        await prepare?.({ size: count, dir: scratch });
        const samples = [];
        for (let n = 0; n < 3; n++) samples.push((await node(["wide.mjs", label, `${count}`, scratch], scratch)).ms);
        cells.push(count.toLocaleString("en"), round(median(samples)));
      });
    }
    rows.push([label, ...cells]);
  }
  printTable(["Case", "Small", "ms", "Large", "ms"], rows);
}
