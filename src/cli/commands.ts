import { Option } from "commander";
import { AGENT_OPTIONS, BUDGET_OPTIONS, count, OPTION, PROMPT_OPTIONS, time, valued } from "./options.js";

interface CommandEntry {
  /** The name and arguments, as commander reads them. */
  usage: string;
  summary: string;
  options?: Option[];
  /** A server does not, since what it runs must not depend on who starts it. */
  usesSettingsFile?: boolean;
  /** The default export takes the options and then the arguments. It may return an exit status. */
  load(): Promise<{ default: (options: never, ...args: never[]) => Promise<unknown> }>;
}

const { store, session, existingSession, lane, json } = OPTION;
const SOME_SESSION = [OPTION.anySession, OPTION.continue];
const ON_LANE = [store, existingSession, lane, ...AGENT_OPTIONS, json];
const GOING_ON = [...ON_LANE, OPTION.wait];
const POOL_OPTIONS = [
  store,
  valued("--app <file>", "a module whose default export gives a session's harness").conflicts(
    AGENT_OPTIONS.map((option) => option.attributeName()),
  ),
  valued("--concurrency <n>", "how many sessions to hold at once (default: 1000, or 20 with --mcp)", count),
  valued("--grace <seconds>", "how long running tools get after SIGTERM (default: 10)", count),
  valued(
    "--frozen-after <seconds>",
    "on PostgreSQL, how long it may be silent and keep its sessions (default: 60)",
    count,
  ),
  ...AGENT_OPTIONS,
];

/** Every command, in the order of the help. Only the one that runs is loaded. */
export const COMMANDS: CommandEntry[] = [
  {
    usage: "run [prompt...]",
    summary: "run a prompt, from the arguments or stdin",
    options: [
      store,
      session,
      OPTION.continue,
      lane,
      ...AGENT_OPTIONS,
      ...PROMPT_OPTIONS,
      ...BUDGET_OPTIONS,
      OPTION.wait,
      json,
    ],
    usesSettingsFile: true,
    load: () => import("./commands/run.js"),
  },
  {
    usage: "resume",
    summary: "go on with every suspended lane",
    options: [store, ...SOME_SESSION, lane, ...AGENT_OPTIONS, ...BUDGET_OPTIONS, OPTION.wait, json],
    usesSettingsFile: true,
    load: () => import("./commands/resume.js"),
  },
  {
    usage: "approve [call]",
    summary: "let a waiting call run, and go on",
    options: [OPTION.args, OPTION.by, ...GOING_ON],
    usesSettingsFile: true,
    load: () => import("./commands/approve.js"),
  },
  {
    usage: "deny [call]",
    summary: "refuse a waiting call, and go on",
    options: [new Option("--reason <text>", "what to tell the model"), OPTION.by, ...GOING_ON],
    usesSettingsFile: true,
    load: () => import("./commands/deny.js"),
  },
  {
    usage: "signal <name> [value]",
    summary: "give a waiting call a value, as JSON or text, and go on",
    options: [OPTION.call, OPTION.signalId, ...GOING_ON],
    usesSettingsFile: true,
    load: () => import("./commands/signal.js"),
  },
  {
    usage: "abort",
    summary: "end every run that is suspended or scheduled",
    options: ON_LANE,
    load: () => import("./commands/abort.js"),
  },
  {
    usage: "settle [call]",
    summary: "say whether an uncertain call took effect",
    options: [
      new Option("--done", "it took effect").conflicts("notRun"),
      new Option("--not-run", "it had no effect, and may run again"),
      valued("--result <text>", "with --done: what the call or, as JSON, its step would have returned").conflicts(
        "notRun",
      ),
      valued("--step <name>", "which step is meant, if several are uncertain"),
      ...[OPTION.by, store, existingSession],
    ],
    load: () => import("./commands/settle.js"),
  },
  {
    usage: "chat",
    summary: "talk with the agent in a terminal",
    options: [store, session, OPTION.continue, lane, ...AGENT_OPTIONS],
    usesSettingsFile: true,
    load: () => import("./commands/chat.js"),
  },
  {
    usage: "sessions",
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
  {
    usage: "show",
    summary: "print a session's conversation",
    options: [store, ...SOME_SESSION, lane, json],
    load: () => import("./commands/show.js"),
  },
  {
    usage: "skills [dir]",
    summary: "list the skills that a run would have, or those below a directory",
    options: [OPTION.cwd, OPTION.skills, json],
    load: () => import("./commands/skills.js"),
  },
  {
    usage: "compact [instructions...]",
    summary: "summarise the older part of a conversation",
    options: GOING_ON,
    usesSettingsFile: true,
    load: () => import("./commands/compact.js"),
  },
  {
    usage: "fork [id]",
    summary: "copy a session, and print the copy's id",
    options: [store, existingSession, new Option("--at <entry>", "copy only the branch that ends at this entry")],
    load: () => import("./commands/fork.js"),
  },
  {
    usage: "delete",
    summary: "delete a session for good",
    options: [store, existingSession],
    load: () => import("./commands/delete.js"),
  },
  {
    usage: "worker",
    summary: "run the store's pool, which finishes whatever is submitted",
    options: [...POOL_OPTIONS, json],
    load: () => import("./commands/worker.js"),
  },
  {
    usage: "serve",
    summary: "run the store's pool, with its console and HTTP routes",
    options: [
      valued("--port <n>", "where to listen, or 0 for any free port (default: 4747)"),
      valued("--host <address>", "the address to listen on (default: 127.0.0.1)"),
      ...[OPTION.by, ...POOL_OPTIONS, json],
    ],
    load: () => import("./commands/serve.js"),
  },
  {
    usage: "submit [prompt...]",
    summary: "send a prompt, steering, an answer or an abort to the workers",
    options: [
      ...[store, session, lane, OPTION.runId],
      new Option("--wait", "wait until the run ends or needs you, and print its answer"),
      new Option("--steer", "give the text to the open run, before its next request"),
      new Option("--follow-up", "give the text to the open run, when it would otherwise end"),
      valued("--approve <call>", "let a waiting call run"),
      valued("--deny <call>", "refuse a waiting call"),
      valued("--reason <text>", "what to tell the model of a refusal"),
      ...[OPTION.args, OPTION.by],
      valued("--signal <name>", "send this signal, with the text as its value"),
      ...[OPTION.call, OPTION.signalId],
      new Option("--resume", "go on with the open run, under the budget given"),
      new Option("--abort", "end the run that --run-id names, or else the current one"),
      valued("--at <time>", "start the prompt at this time, such as 2030-05-01T09:00", time),
      ...[OPTION.attach, OPTION.context, OPTION.deferred, OPTION.outputSchema, ...BUDGET_OPTIONS, json],
    ],
    load: () => import("./commands/submit.js"),
  },
  {
    usage: "rpc",
    summary: "serve JSON-RPC on stdin and stdout, for a host in any language",
    options: [
      new Option("--framing <kind>", "Content-Length headers, or one message a line").choices(["headers", "lines"]),
      new Option("--schema", "print the protocol as OpenRPC"),
      ...[store, session, lane, ...AGENT_OPTIONS, ...BUDGET_OPTIONS],
    ],
    load: () => import("./commands/rpc.js"),
  },
  {
    usage: "acp",
    summary: "serve an editor over the Agent Client Protocol",
    options: [store, ...AGENT_OPTIONS.filter((option) => option !== OPTION.cwd)],
    usesSettingsFile: true,
    load: () => import("./commands/acp.js"),
  },
  {
    usage: "demo",
    summary: "watch a run survive kill -9, or try the console, with no key",
    options: [
      new Option("--web", "serve the console on a scripted support agent"),
      new Option("--port <number>", "with --web, the port (default: any that is free)").argParser(count),
      new Option("--agent-in <dir>").hideHelp(),
    ],
    load: () => import("./commands/demo.js"),
  },
  {
    usage: "inspect",
    summary: "write a session as one HTML page",
    options: [store, existingSession, new Option("--out <file>", "the page (default: belay-SESSION.html)")],
    load: () => import("./commands/inspect.js"),
  },
  {
    usage: "export",
    summary: "write a session as JSON lines",
    options: [store, existingSession, new Option("--out <file>", "a new file to write (default: stdout)")],
    load: () => import("./commands/export.js"),
  },
  {
    usage: "import [file]",
    summary: "add an exported session, or one of pi's, from a file or stdin",
    options: [store, OPTION.importedSession],
    load: () => import("./commands/import.js"),
  },
];
