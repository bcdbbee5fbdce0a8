import { setTimeout as sleep } from "node:timers/promises";
import { sqliteStorage } from "../../adapters/storage/sqlite/storage.js";
import { createAgentSession } from "../../agent/agent-session.js";
import { scriptedModel } from "../../testing/scripted-model.js";
import { PROMPT, placesIn, REPLIES, SESSION } from "./story.js";

const PAUSE_MS = 400;

/** One of the demo's two processes. Both run this same code, and send their events to the parent. */
export async function runAgent(dir: string): Promise<void> {
  process.on("disconnect", () => process.exit(1));
  const { cwd, store } = placesIn(dir);
  const { session, harness } = await createAgentSession({
    cwd,
    storage: sqliteStorage(store),
    sessionId: SESSION,
    model: scriptedModel(REPLIES),
    tools: ["read", "edit", "bash"],
    discover: false,
  });
  // Slow enough for a person to follow.
  if (process.stdout.isTTY) harness.hooks.on("before_request", () => sleep(PAUSE_MS));
  let sent: Promise<unknown> | undefined;
  session.subscribe((event) => (sent = new Promise((done) => process.send?.(event, done))));
  // The same `runId` starts the run in the first process, and resumes it in the second.
  await session.prompt(PROMPT, { runId: "fix-the-test" });
  await session.close();
  await sent;
}
