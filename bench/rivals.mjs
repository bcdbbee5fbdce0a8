// Belay beside its rivals. Usage: node rivals.mjs [turns|lanes|sessions|wire|cold|rpc]...
import { megabytesIn, node, printTable, round, sideBySide, workload } from "./measure.mjs";

// LangGraph's default channel, which stores the whole history at each step, is slower than its delta channel.
const ON_SQLITE = ["pi-durable sqlite", "langgraph sqlite-delta"];
const DURABLE = [...ON_SQLITE, "pi-durable jsonl"];
const STORES_NOTHING = "pi-agent-core memory";
const rows = [];

/** Adds a row that compares one figure, of which less is better. */
function compare(label, results, figure, ours, rivals) {
  const of = (subject) => results[subject][figure];
  const [best] = rivals.toSorted((a, b) => of(a) - of(b));
  const ratio = of(best) / of(ours);
  rows.push([label, round(of(ours)), `${round(of(best))} (${best})`, `${ratio.toFixed(1)}x`]);
}

const groups = {
  async turns() {
    const ours = ["belay sqlite", "belay sqlite-readonly", "belay jsonl"];
    const results = await sideBySide([...ours, ...DURABLE, STORES_NOTHING], async (subject, dir) => {
      const { ms, rssMb } = await workload("turns", subject, 1000, dir);
      const diskMb = megabytesIn(dir);
      const reopened = subject === STORES_NOTHING ? {} : await workload("reopen", subject, 1000, dir);
      return { turnMs: ms / 1000, rssMb, diskMb, reopenMs: reopened.ms };
    });
    compare("A turn of 1,000, tool with effects (ms)", results, "turnMs", ours[0], DURABLE);
    compare("The same, `readOnly` tool (ms)", results, "turnMs", ours[1], DURABLE);
    compare("The same on JSONL, tool with effects (ms)", results, "turnMs", ours[2], ["pi-durable jsonl"]);
    compare("Reopen 1,000 turns, to the next request (ms)", results, "reopenMs", ours[0], DURABLE);
    compare("Peak memory, 1,000 turns (MB)", results, "rssMb", ours[0], ON_SQLITE);
    compare("Disk, 1,000 turns (MB)", results, "diskMb", ours[0], DURABLE);
    rows.push([
      "For scale: a turn that stores nothing (ms)",
      "",
      `${round(results[STORES_NOTHING].turnMs)} (${STORES_NOTHING})`,
      "",
    ]);
    const floors = await sideBySide(["floors normal", "floors full"], (subject, dir) =>
      workload("custom", subject, 1000, dir),
    );
    const commits = Object.values(floors).map(({ ms }) => round(ms / 1000));
    rows.push(["For scale: a bare 1 KB SQLite commit, unsynced and synced (ms)", "", commits.join(" and "), ""]);
  },

  async lanes() {
    const results = await sideBySide(["belay sqlite", ...DURABLE], (subject, dir) =>
      workload("lanes", subject, 200, dir),
    );
    compare("200 lanes of 10 turns (ms)", results, "ms", "belay sqlite", DURABLE);
  },

  async sessions() {
    const [bare, pooled] = ["belay sqlite-sessions", "belay sqlite-pool"];
    const rivals = ["langgraph sqlite-delta"];
    const measure = (size, repeats) =>
      sideBySide([bare, pooled, ...rivals], (subject, dir) => workload("lanes", subject, size, dir), repeats);
    const few = await measure(200);
    compare("200 sessions of 10 turns (ms)", few, "ms", bare, rivals);
    compare("The same through `startPool` (ms)", few, "ms", pooled, rivals);
    const many = await measure(2000, 1);
    compare("2,000 sessions through `startPool` (ms)", many, "ms", pooled, rivals);
    compare("The same, peak memory (MB)", many, "rssMb", pooled, rivals);
  },

  // The AI SDK stores nothing, and Belay syncs in every turn.
  async wire() {
    const long = ["anthropic", "openai", "openai-compatible"].map((provider) => [provider, "500", "1"]);
    for (const [provider, turns, runs] of [["anthropic", "10", "200"], ...long]) {
      const measure = (subject, dir) => node(["wire.mjs", subject, provider, turns, runs, dir], dir);
      const results = await sideBySide(["belay", "ai-sdk"], measure);
      compare(`${runs} × ${turns} turns over HTTP, \`${provider}\` (ms)`, results, "ms", "belay", ["ai-sdk"]);
      compare("The same, CPU time (ms)", results, "cpuMs", "belay", ["ai-sdk"]);
      compare("The same, peak memory (MB)", results, "rssMb", "belay", ["ai-sdk"]);
    }
  },

  async cold() {
    const results = await sideBySide(["node", "belay sqlite", ...DURABLE], (subject, dir) =>
      subject === "node" ? node(["-e", "fs.writeSync(1, '{}\\n')"], dir) : workload("cold", subject, 1, dir),
    );
    for (const result of Object.values(results)) result.aboveNode = result.sinceSpawnMs - results.node.sinceSpawnMs;
    compare("Cold start to first answer, above bare Node (ms)", results, "aboveNode", "belay sqlite", DURABLE);
  },

  async rpc() {
    const results = await sideBySide(["rpc belay", "rpc pi"], (subject, dir) =>
      workload("custom", subject, 20_000, dir),
    );
    compare("RPC, spawn to first reply (ms)", results, "readyMs", "rpc belay", ["rpc pi"]);
    compare("RPC, 20,000 deltas to the host (ms)", results, "streamMs", "rpc belay", ["rpc pi"]);
    compare("RPC, 20,000 deltas to the host (MB)", results, "streamMb", "rpc belay", ["rpc pi"]);
  },
};

for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(groups)) await groups[name]();
printTable(["Workload", "Belay", "Best rival", "Ratio"], rows);
