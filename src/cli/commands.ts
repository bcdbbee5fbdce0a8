import { Option } from "commander";
import { POOL, RUN, SETTLE, SUBMIT } from "./command-options.js";
import { AGENT, BUDGET, count, PROMPT, SHARED, valued } from "./options.js";

interface CommandEntry {
  summary: string;
  /** Options, and tables of them. */
  options: (Option | Record<string, Option>)[];
  /** A server does not, since what it runs must not depend on who starts it. */
  usesSettingsFile?: boolean;
  /** The default export takes the options and then the arguments. It may return an exit status. */
  load(): Promise<{ default: (options: never, ...args: never[]) => Promise<unknown> }>;
}

const { store, session, continue: latest, lane, json, wait, by, args, reason, call, id } = SHARED;
/** Needs `--continue` if it is not given. */
export const someSession = valued("--session <id>", "the session, as `belay sessions` lists it");
const existingSession = valued(someSession.flags, someSession.description).makeOptionMandatory();
const ON_LANE = [store, existingSession, lane, AGENT, json];

/** Every command by its name and arguments, in the order of the help. Only the one that runs is loaded. */
export const COMMANDS: Record<string, CommandEntry> = {
  "run [prompt...]": {
    summary: "run a prompt, from the arguments or stdin",
    options: [store, session, latest, lane, AGENT, PROMPT, RUN, BUDGET, wait, json],
    usesSettingsFile: true,
    load: () => import("./commands/run.js"),
  },
  resume: {
    summary: "go on with every suspended lane",
    options: [store, someSession, latest, lane, AGENT, BUDGET, wait, json],
    usesSettingsFile: true,
    load: () => import("./commands/resume.js"),
  },
  "approve [call]": {
    summary: "let a waiting call run, and go on",
    options: [args, by, ...ON_LANE, wait],
    usesSettingsFile: true,
    load: () => import("./commands/approve.js"),
  },
  "deny [call]": {
    summary: "refuse a waiting call, and go on",
    options: [reason, by, ...ON_LANE, wait],
    usesSettingsFile: true,
    load: () => import("./commands/deny.js"),
  },
  "signal <name> [value]": {
    summary: "give a waiting call a value, as JSON or text, and go on",
    options: [call, id, ...ON_LANE, wait],
    usesSettingsFile: true,
    load: () => import("./commands/signal.js"),
  },
  abort: {
    summary: "end every run that is suspended or scheduled",
    options: ON_LANE,
    load: () => import("./commands/abort.js"),
  },
  "settle [call]": {
    summary: "say whether an uncertain call took effect",
    options: [SETTLE, by, store, existingSession],
    load: () => import("./commands/settle.js"),
  },
  chat: {
    summary: "talk with the agent in a terminal",
    options: [store, session, latest, lane, AGENT],
    usesSettingsFile: true,
    load: () => import("./commands/chat.js"),
  },
  sessions: {
    summary: "list the sessions, and what each waits for",
    options: [
      store,
      new Option("--state <state>", "only the sessions in this state").choices(["running", "waiting", "idle"]),
      valued("--prefix <text>", "only the sessions whose id starts with this"),
      valued("--limit <n>", "how many to list (default: 20)", count),
      valued("--cursor <cursor>", "go on from an earlier page"),
      new Option("--all", "list every one").conflicts(["limit", "cursor"]),
      json,
    ],
    load: () => import("./commands/sessions.js"),
  },
  show: {
    summary: "print a session's conversation",
    options: [store, someSession, latest, lane, json],
    load: () => import("./commands/show.js"),
  },
  "skills [dir]": {
    summary: "list the skills that a run would have, or those below a directory",
    options: [AGENT.cwd, AGENT.skills, json],
    load: () => import("./commands/skills.js"),
  },
  "compact [instructions...]": {
    summary: "summarise the older part of a conversation",
    options: [...ON_LANE, wait],
    usesSettingsFile: true,
    load: () => import("./commands/compact.js"),
  },
  "fork [id]": {
    summary: "copy a session, and print the copy's id",
    options: [store, existingSession, new Option("--at <entry>", "copy only the branch that ends at this entry")],
    load: () => import("./commands/fork.js"),
  },
  delete: {
    summary: "delete a session for good",
    options: [store, existingSession],
    load: () => import("./commands/delete.js"),
  },
  worker: {
    summary: "run the store's pool, which finishes whatever is submitted",
    options: [store, POOL, AGENT, json],
    load: () => import("./commands/worker.js"),
  },
  serve: {
    summary: "run the store's pool, with its console and HTTP routes",
    options: [
      valued("--port <n>", "where to listen, or 0 for any free port (default: 4747)"),
      valued("--host <address>", "the address to listen on (default: 127.0.0.1)"),
      ...[by, store, POOL, AGENT, json],
    ],
    load: () => import("./commands/serve.js"),
  },
  "submit [prompt...]": {
    summary: "send a prompt, steering, an answer or an abort to the workers",
    options: [store, session, lane, SUBMIT, reason, args, by, call, id, PROMPT, BUDGET, json],
    load: () => import("./commands/submit.js"),
  },
  rpc: {
    summary: "serve JSON-RPC on stdin and stdout, for a host in any language",
    options: [
      new Option("--framing <kind>", "Content-Length headers, or one message a line").choices(["headers", "lines"]),
      new Option("--schema", "print the protocol as OpenRPC"),
      ...[store, session, lane, AGENT, BUDGET],
    ],
    load: () => import("./commands/rpc.js"),
  },
  acp: {
    summary: "serve an editor over the Agent Client Protocol",
    options: [store, ...Object.values(AGENT).filter((option) => option !== AGENT.cwd)],
    usesSettingsFile: true,
    load: () => import("./commands/acp.js"),
  },
  demo: {
    summary: "watch a run survive kill -9, or try the console, with no key",
    options: [
      new Option("--web", "serve the console on a scripted support agent"),
      new Option("--port <number>", "with --web, the port (default: any that is free)").argParser(count),
      new Option("--agent-in <dir>").hideHelp(),
    ],
    load: () => import("./commands/demo.js"),
  },
  inspect: {
    summary: "write a session as one HTML page",
    options: [store, existingSession, new Option("--out <file>", "the page (default: belay-SESSION.html)")],
    load: () => import("./commands/inspect.js"),
  },
  export: {
    summary: "write a session as JSON lines",
    options: [store, existingSession, new Option("--out <file>", "a new file to write (default: stdout)")],
    load: () => import("./commands/export.js"),
  },
  "import [file]": {
    summary: "add an exported session, or one of pi's, from a file or stdin",
    options: [store, valued("--session <id>", "the new session (default: the id in the file)")],
    load: () => import("./commands/import.js"),
  },
};
