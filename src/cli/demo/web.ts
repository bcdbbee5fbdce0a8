import { join } from "node:path";
import { sqliteStorage } from "../../adapters/storage/sqlite/storage.js";
import { AgentHarness } from "../../core/harness.js";
import type { Session } from "../../core/session.js";
import { serveLocally } from "../../http/local-server.js";
import { startPool } from "../../pool/start.js";
import { coloursOf, print } from "../terminal.js";
import { SUPPORT_MODEL } from "./support-model.js";
import { leaveCutOffRun, startSessions } from "./support-sessions.js";
import { SUPPORT_TOOLS } from "./support-tools.js";

const { bold, cyan, dim } = coloursOf(process.stdout);

const CONSOLE = {
  notice: "Demo: the model, the shop and the prices are scripted. The harness and its store are real.",
  suggestions: ["Order 1042 arrived broken", "Where is my order?", "Change my address", "Send a replacement"],
};

/** `belay demo --web`: serves the console on a store in `dir`, until the process is stopped. */
export async function serveDemo(dir: string, port: number | undefined): Promise<never> {
  print(`\n${bold("Belay demo")}  ${dim("A scripted support agent, with a session in every state. It needs no key.")}`);
  const store = sqliteStorage(join(dir, "support.db"));
  const harness = (session: Session) => AgentHarness.create({ session, model: SUPPORT_MODEL, tools: SUPPORT_TOOLS });
  await leaveCutOffRun(await startPool({ store, harness }));
  // One session fails on purpose, and the console shows it.
  const pool = await startPool({ store, harness, onProblem() {} });
  const { link } = await serveLocally({ pool, port, by: "you", console: CONSOLE });
  print(`\n  Open ${cyan(link)}\n\n${dim("Ctrl+C stops it, and deletes its store.")}`);
  await startSessions(pool);
  return new Promise(() => {});
}
