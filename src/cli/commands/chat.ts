import { resolve } from "node:path";
import { laneOf } from "../../agent/lanes.js";
import { storageOf } from "../../agent/places.js";
import { readSettings } from "../../agent/settings.js";
import { Session } from "../../core/session.js";
import { listSessions } from "../../pool/queries.js";
import { readSession } from "../../pool/reading.js";
import { applyChoices, type CommandAgent, isUnused, withAgent } from "../agent.js";
import { Chat, isNo, isYes } from "../chat/chat.js";
import { Screen } from "../chat/screen.js";
import { slashCommands } from "../chat/slash-commands.js";
import { View } from "../chat/view.js";
import { commandLine } from "../command-line.js";
import { UsageError } from "../errors.js";
import type { Options } from "../options.js";
import { askOnTerminal } from "../question.js";
import { STOPPING } from "../report.js";
import { note } from "../terminal.js";
import { entryLines, waitingLines } from "../transcript.js";

const RECENT_SESSIONS = 20;
const RECENT_ENTRIES = 20;

/** `belay chat`. */
export default async function chat(options: Options): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new UsageError("belay chat needs a terminal. From a script, use `belay run`.");
  }
  const crashed = options.session === undefined ? await offerCrashedSession(options) : undefined;
  await withAgent({ ...options, session: options.session ?? crashed }, true, async (agent) => {
    const { session } = agent.harness;
    const screen = new Screen();
    await converse(agent, screen, crashed !== undefined).finally(() => screen.close());
    const { operation } = await session.status(options.lane);
    if (operation && !operation.reason) note(STOPPING, "dim");
    if (!(await isUnused(session))) note(`Come back with: ${commandLine(["chat"], session.id, options)}`, "dim");
  });
}

/** Finds a recent session of this directory whose run was cut off, and gives its id if the user wants it. */
async function offerCrashedSession(options: Options): Promise<string | undefined> {
  const storage = await storageOf(options.store);
  for (const { id } of (await listSessions(storage, { state: "running", limit: RECENT_SESSIONS })).sessions) {
    const look = (session: Session) => Promise.all([readSettings(session), session.status(options.lane)]);
    const [settings, status] = (await readSession(storage, id, look).catch(() => undefined)) ?? [];
    if (settings?.cwd !== resolve(options.cwd ?? ".") || !status?.operation || status.operation.reason) continue;
    // A run that is still at work holds its lock.
    const session = await Session.open(storage, id, { create: false }).catch(() => undefined);
    if (!session) continue;
    await session.close();
    note(`Session ${id} was left open here: ${waitingLines(status).join("; ")}`, "yellow");
    return (await askOnTerminal("Resume it?", ["yes", "no"])) === "yes" ? id : undefined;
  }
  return undefined;
}

/** Resolves when the user leaves. */
async function converse(agent: CommandAgent, screen: Screen, resume: boolean): Promise<void> {
  const { session } = agent.harness;
  const lane = await laneOf(agent.harness, agent.options.lane);
  await applyChoices(agent, lane);
  const status = await session.status(lane.name);
  note(`Session ${session.id}, in ${agent.settings.cwd}`, "dim");
  for (const line of (await session.getBranch(status.leafId)).slice(-RECENT_ENTRIES).flatMap(entryLines))
    screen.say(line);

  const view = new View(screen, agent, lane);
  const commands = slashCommands(agent, lane, screen);
  screen.completions = [...commands.keys()];
  await view.refresh().catch(() => {});
  await new Promise<void>((quit, fail) => {
    const chat = new Chat({ agent, lane, screen, view }, commands, quit);
    screen.controls = chat;
    for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => quit());
    agent.harness.subscribe((event) => event.type === "fault" && fail(event.error));
    agent.harness.subscribe((event) => {
      const isBackgroundWait = event.type === "run_suspend" && event.lane === `${lane.name}/${event.runId}`;
      if (isBackgroundWait || event.type === "background_end") chat.catchUp();
    });
    if (!status.operation) return chat.operate(() => (status.background ? lane.resume() : undefined));
    chat.operate(async () => {
      let answer = resume || status.operation?.pending || status.operation?.waiting ? "yes" : "";
      while (!isYes(answer) && !isNo(answer)) {
        answer =
          (await chat.ask(`A run was left open: ${waitingLines(status)[0]}\nResume it? y, or n to abort it.`)) ?? "no";
      }
      return isYes(answer) ? lane.resume() : lane.abort();
    });
  });
}
