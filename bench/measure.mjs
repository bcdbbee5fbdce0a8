// What every table shares: fresh processes, scratch directories, medians and Markdown.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const REPEATS = Number(process.env.REPEATS ?? 7);
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const round = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 3 });

export function printTable(head, rows) {
  for (const row of [head, head.map(() => "---"), ...rows]) console.log(`| ${row.join(" | ")} |`);
  console.log();
}

/** Stores go under the system's temporary directory. Point TMPDIR at a real disk if that is in memory. */
export async function inScratch(work) {
  const dir = mkdtempSync(join(tmpdir(), "belay-bench-"));
  try {
    return await work(dir);
  } finally {
    rmSync(dir, { recursive: true });
  }
}

export const megabytesIn = (dir) =>
  readdirSync(dir, { recursive: true })
    .map((name) => statSync(join(dir, name)))
    .reduce((sum, stat) => sum + (stat.isFile() ? stat.size / 1e6 : 0), 0);

/** Runs Node with no inherited keys or settings. Gives the last line that it printed, and how long that took. */
export async function node(args, dir) {
  const env = { HOME: dir, PATH: process.env.PATH, LANGSMITH_TRACING: "false" };
  const start = performance.now();
  const child = spawn(process.execPath, args, { env, cwd: import.meta.dirname, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  let sample;
  for await (const line of createInterface({ input: child.stdout })) {
    sample = { ...JSON.parse(line), sinceSpawnMs: performance.now() - start };
  }
  const [code] = await closed;
  if (code !== 0) throw new Error(`node ${args.join(" ")} failed.`);
  return sample;
}

/** Runs a workload of workload.mjs. `subject` is a driver and its variant. */
export const workload = (name, subject, size, dir) =>
  node(["workload.mjs", name, ...subject.split(" "), `${size}`, dir], dir);

/** The median of each figure for each subject. Subjects take turns, so that a slow spell hits them all. */
export async function sideBySide(subjects, measure, repeats = REPEATS) {
  const samples = new Map(subjects.map((subject) => [subject, []]));
  for (let n = 0; n < repeats; n++) {
    for (const subject of subjects) samples.get(subject).push(await inScratch((dir) => measure(subject, dir)));
  }
  const medians = (list) => Object.keys(list[0]).map((key) => [key, median(list.map((sample) => sample[key]))]);
  return Object.fromEntries([...samples].map(([subject, list]) => [subject, Object.fromEntries(medians(list))]));
}
