import { laneOf } from "../../agent/lanes.js";
import { storageOf } from "../../agent/places.js";
import type { Settings } from "../../agent/settings.js";
import type { Lane } from "../../core/lane/lane.js";
import { type Message, textOf } from "../../core/ports/index.js";
import { Session } from "../../core/session.js";
import { nameOf } from "../../core/setup/models.js";
import { applyChoices, type CommandAgent, isUnused, withAgent } from "../agent.js";
import { Chat, isNo, isYes } from "../chat/chat.js";
import { drawMarkdown } from "../chat/markdown.js";
import { Screen } from "../chat/screen.js";
import { slashCommands } from "../chat/slash-commands.js";
import { View } from "../chat/view.js";
import { commandLine } from "../command-line.js";
import { EXIT, UsageError } from "../errors.js";
import type { Options } from "../options.js";
import { askOnTerminal } from "../question.js";
import { recentSessions } from "../recent.js";
import { STOPPING } from "../report.js";
import { note } from "../terminal.js";
import { brief, entryLines, waitingLines } from "../transcript.js";

const RECENT_SESSIONS = 20;
const RECENT_ENTRIES = 20;
/** How many of this directory's sessions the history of messages reaches into. */
const RECALLED_SESSIONS = 3;

/** `belay chat`. */
export default async function chat(options: Options): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new UsageError("belay chat needs a terminal. From a script, use `belay run`.");
  }
  const crashed = options.session === undefined ? await offerCrashedSession(options) : undefined;
  let screen: Screen | undefined;
  for (const signal of ["SIGTERM", "SIGHUP"])
    process.on(signal, () => (screen?.controls ? screen.controls.quit() : process.exit(EXIT.aborted)));
  let next: Start | undefined = { options: { ...options, session: options.session ?? crashed } };
  try {
    while (next) {
      const { options: current, inherited }: Start = next;
      const talk = async (agent: CommandAgent): Promise<Start | undefined> => {
        const { session } = agent.harness;
        const lane = await laneOf(agent.harness, options.lane);
        screen ??= new Screen();
        if (!inherited) recallMessages(agent, screen).catch(() => {});
        const startsOver = await converse(agent, lane, screen, crashed !== undefined);
        if (!startsOver) screen.close();
        const { operation } = await session.status(lane.name);
        if (operation && !operation.reason) note(STOPPING, "dim");
        if (!(await isUnused(session))) note(`Come back with: ${commandLine(["chat"], session.id, options)}`, "dim");
        return startsOver ? startLike(agent, lane) : undefined;
      };
      next = await withAgent(current, true, talk, inherited);
    }
  } finally {
    screen?.close();
  }
}

/** How a session of the chat is set up. */
interface Start {
  options: Options;
  inherited?: Settings;
}

/** A new session with this one's settings, and the model that it has now. */
async function startLike({ options, settings }: CommandAgent, lane: Lane): Promise<Start> {
  const model = nameOf((await lane.snapshot()).model);
  // The command's options for a model are not for another.
  const { baseUrl, contextWindow, price, body, providerTool, ...general } = options;
  return {
    options: { ...(model === settings.model ? options : general), model, session: undefined },
    inherited: settings,
  };
}

/** Finds a recent session of this directory whose run was cut off, and gives its id if the user wants it. */
async function offerCrashedSession({ store, cwd, lane }: Options): Promise<string | undefined> {
  const storage = await storageOf(store);
  const look = async (session: Session) => ({ id: session.id, status: await session.status(lane) });
  for await (const { id, status } of recentSessions(storage, { cwd, state: "running", limit: RECENT_SESSIONS }, look)) {
    if (!status.operation || status.operation.reason) continue;
    // A run that is still at work holds its lock.
    const session = await Session.open(storage, id, { create: false }).catch(() => undefined);
    if (!session) continue;
    await session.close();
    note(`Session ${id} was left open here: ${waitingLines(status).join("; ")}`, "yellow");
    return (await askOnTerminal("Resume it?", ["yes", "no"])) === "yes" ? id : undefined;
  }
  return undefined;
}

const typedIn = (messages: Message[]) =>
  messages.flatMap((message) => (message.role === "user" && !message.resultOf ? brief(textOf(message.content)) : []));

/** The history comes from the sessions themselves, so that deleting one leaves no copy of what was typed. */
async function recallMessages({ storage, settings, harness }: CommandAgent, { input }: Screen): Promise<void> {
  const typed = async (session: Session) => {
    const branch = await session.getBranch();
    return typedIn(branch.flatMap((entry) => (entry.type === "message" ? entry.message : [])));
  };
  const other = async (session: Session) => (session.id === harness.session.id ? undefined : typed(session));
  input.history.unshift(...(await typed(harness.session)));
  let count = 0;
  for await (const texts of recentSessions(storage, { cwd: settings.cwd, limit: RECENT_SESSIONS }, other)) {
    input.history.unshift(...texts);
    if (++count === RECALLED_SESSIONS) break;
  }
}

/** Resolves when the user leaves, with whether they asked for a new session. */
async function converse(agent: CommandAgent, lane: Lane, screen: Screen, resume: boolean): Promise<boolean> {
  const { harness } = agent;
  await applyChoices(agent, lane);
  const status = await harness.session.status(lane.name);
  const { cwd, sandbox } = agent.settings;
  note(`Session ${harness.session.id}, in ${cwd}${sandbox ? ", sandboxed" : ""}`, "dim");
  const recent = (await harness.session.getBranch(status.leafId)).slice(-RECENT_ENTRIES);
  for (const line of recent.flatMap((entry) => entryLines(entry, drawMarkdown))) screen.say(line);

  const view = new View(screen, agent, lane);
  await view.refresh().catch(() => {});
  let chat!: Chat;
  const left = new Promise<boolean>((leave, fail) => {
    const commands = slashCommands(agent, lane, screen, () => leave(true));
    screen.completions = [...commands.keys()];
    chat = new Chat({ agent, lane, screen, view }, commands, () => leave(false));
    harness.subscribe((event) => {
      if (event.type === "fault") fail(event.error);
      const isBackgroundWait = event.type === "run_suspend" && event.lane === `${lane.name}/${event.runId}`;
      if (isBackgroundWait || event.type === "background_end") chat.catchUp();
    });
  });
  screen.controls = chat;
  const { operation, background } = status;
  chat.operate(async () => {
    if (!operation) return background && lane.resume();
    let answer = resume || operation.pending || operation.waiting ? "yes" : "";
    const question = `A run was left open: ${waitingLines(status)[0]}\nResume it? y, or n to abort it.`;
    while (!isYes(answer) && !isNo(answer)) answer = (await chat.ask(question)) ?? "no";
    return isYes(answer) ? lane.resume() : lane.abort();
  });
  return left.finally(() => {
    screen.controls = undefined;
    chat.close();
  });
}
