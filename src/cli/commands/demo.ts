import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { textOf } from "../../core/ports/index.js";
import type { HarnessEvent } from "../../core/session/events.js";
import type { LaneRecord } from "../../core/session/records.js";
import { PROGRAM } from "../command-line.js";
import { runAgent } from "../demo/agent-process.js";
import { FILES, PROMPT, placesIn, SESSION } from "../demo/story.js";
import { counted, describeCall } from "../describe.js";
import { EXIT } from "../errors.js";
import { readSession } from "../store.js";
import { coloursOf, oneLine, print } from "../terminal.js";

const { bold, cyan, dim, green, red, yellow } = coloursOf(process.stdout);

/** `belay demo`: kills an agent in the middle of a side effect, and lets another process finish its run. */
export default async function demo(options: { agentIn?: string; web?: boolean; port?: number }): Promise<void> {
  const { agentIn, web, port } = options;
  if (agentIn) return runAgent(agentIn);
  const dir = mkdtempSync(join(tmpdir(), "belay-demo-"));
  process.on("exit", () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(EXIT.aborted));
  if (web) return (await import("../demo/web.js")).serveDemo(dir, port);
  const { cwd, store } = placesIn(dir);
  mkdirSync(cwd);
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(cwd, name), text);
  const records = () => readSession({ store: `sqlite:${store}`, session: SESSION }, (it) => it.records());

  print(`\n${bold("Belay demo")}  ${dim("The model is scripted. The tools, the SQLite store and the kill are real.")}`);
  print(`\n${cyan("›")} ${PROMPT}`);
  const first = await watchAgent(dir, "starts the run", (event, child) => {
    if (event.type !== "tool_update" || !JSON.stringify(event.progress).includes("message sent")) return;
    child.kill("SIGKILL");
  });
  if (first.signalCode !== "SIGKILL") throw new Error("The demo's first process ended before it could be killed.");
  print(`  ${red(bold(`✗ kill -9 ${first.pid}`))} ${red("after the message left, before its result was stored")}`);
  const before = await records();

  const second = await watchAgent(dir, "opens the same session");
  if (second.exitCode !== 0) throw new Error("The demo's second process did not finish the run.");
  const messages = readFileSync(join(cwd, "outbox.txt"), "utf8").trim().split("\n").length;
  summarise(before, (await records()).slice(before.length), messages);

  const run = `${PROGRAM} run "What does this project do?"`;
  print(`\n${bold("In a browser")}`);
  print(`  ${PROGRAM} demo --web`);
  print(`\n${bold("Now with a real model")}`);
  print(`  ANTHROPIC_API_KEY=… ${run}   ${dim("# or OPENAI_API_KEY")}`);
  print(`  ${PROGRAM} run "Hello" --model openai-compatible/NAME --base-url http://localhost:8080/v1\n`);
}

/** Runs the agent in a process of its own, and narrates its events until it ends. */
async function watchAgent(dir: string, role: string, react?: (event: HarnessEvent, child: ChildProcess) => void) {
  // The project's commands need this Node, which may not be on the path.
  const env = { ...process.env, PATH: `${dirname(process.execPath)}${delimiter}${process.env.PATH}` };
  const child = fork(process.argv[1] as string, ["demo", "--agent-in", dir], { env });
  print(`\n${bold(`Process ${child.pid}`)} ${role}`);
  child.on("message", (event: HarnessEvent) => {
    const line = narrate(event);
    if (line) print(`  ${line}`);
    react?.(event, child);
  });
  await Promise.all([once(child, "exit"), once(child, "disconnect")]);
  return child;
}

function narrate(event: HarnessEvent): string | undefined {
  if (event.type === "message_end") return textOf(event.message.content);
  if (event.type === "tool_start") return `→ ${describeCall(event)}`;
  if (event.type !== "tool_end") return undefined;
  if (event.uncertain) return yellow(`! The ${event.toolName} call may have taken effect, so it is not run again.`);
  return dim(`  ${oneLine(textOf(event.content).replace(/\n.*/s, ""))}`);
}

/** Every figure is counted from what the two processes stored. */
function summarise(before: LaneRecord[], after: LaneRecord[], messages: number): void {
  const steps = (records: LaneRecord[]) =>
    records.flatMap((it) => (it.type === "step_attempt" ? it.resultEntryId : []));
  const calls = (records: LaneRecord[]) => records.flatMap((it) => (it.type === "tool_started" ? it.callId : []));
  const again = (ids: typeof steps) => ids(after).filter((id) => ids(before).includes(id)).length;
  const uncertain = after.flatMap((it) => (it.type === "tool_uncertain" ? describeCall(it.call) : []));
  const results = calls(before).length - uncertain.length;
  const row = (label: string, text: string) => print(`  ${green(label.padEnd(10))} ${text}`);
  print(`\n${bold("From the stored records")}`);
  row("kept", `${steps(before).length} model replies and ${counted(results, "tool result")} from before the kill`);
  row("repeated", `${counted(again(steps), "model request")}, ${counted(again(calls), "tool call")}`);
  row("uncertain", `${uncertain.join(", ")}, reported to you and to the model`);
  row("effect", `${counted(messages, "message")} in the outbox`);
}
