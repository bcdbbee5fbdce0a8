// Belay's pool beside DBOS, on a throwaway PostgreSQL. Prints the table of docs/scaling.md. Usage: node postgres.mjs
import { createRequire } from "node:module";
import { node, printTable, round, sideBySide } from "./measure.mjs";

const CASES = [
  ["200 queued runs of 5 turns", 200, 5],
  ["One queued run of 300 turns", 1, 300],
];

const { createJiti } = createRequire(new URL("../package.json", import.meta.url))("jiti");
const { startPostgres } = await createJiti(import.meta.url).import("../test/support/postgres.ts");
const postgres = await startPostgres();
try {
  const rows = [];
  for (const [label, runs, turns] of CASES) {
    const { "belay-pool": ours, dbos } = await sideBySide(["belay-pool", "dbos"], async (driver, dir) =>
      node(["queued.mjs", driver, await postgres.createDatabase(), `${runs}`, `${turns}`], dir),
    );
    const both = (figure) => `${round(ours[figure])} and ${round(dbos[figure])}`;
    rows.push([
      label,
      round(ours.ms),
      round(dbos.ms),
      `${(dbos.ms / ours.ms).toFixed(1)}x`,
      both("statements"),
      both("cpuMs"),
    ]);
  }
  printTable(["Workload", "Belay (ms)", "DBOS (ms)", "Ratio", "Statements", "Node's CPU (ms)"], rows);
} finally {
  await postgres.stop();
}
