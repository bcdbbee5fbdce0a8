import { Option } from "commander";
import { AGENT_OPTIONS, BUDGET_OPTIONS, OPTION, PROMPT_OPTIONS } from "./options.js";

interface CommandEntry {
  /** The name and arguments, as commander reads them. */
  usage: string;
  summary: string;
  options?: Option[];
  /** The default export takes the options and then the arguments. It may return an exit status. */
  load(): Promise<{ default: (options: never, ...args: never[]) => Promise<unknown> }>;
}

const { store, session, existingSession, lane, json } = OPTION;
const GOING_ON = [store, existingSession, lane, ...AGENT_OPTIONS, json];

/** Every command, in the order of the help. Only the one that runs is loaded. */
export const COMMANDS: CommandEntry[] = [
  {
    usage: "run [prompt...]",
    summary: "run a prompt, from the arguments or stdin",
    options: [store, session, lane, ...AGENT_OPTIONS, ...PROMPT_OPTIONS, ...BUDGET_OPTIONS, json],
    load: () => import("./commands/run.js"),
  },
  {
    usage: "resume",
    summary: "go on with every suspended lane",
    options: [...GOING_ON, ...BUDGET_OPTIONS],
    load: () => import("./commands/resume.js"),
  },
  {
    usage: "approve [call]",
    summary: "let a waiting call run, and go on",
    options: GOING_ON,
    load: () => import("./commands/approve.js"),
  },
  {
    usage: "deny [call]",
    summary: "refuse a waiting call, and go on",
    options: [new Option("--reason <text>", "what to tell the model"), ...GOING_ON],
    load: () => import("./commands/deny.js"),
  },
  {
    usage: "abort",
    summary: "end every suspended run",
    options: GOING_ON,
    load: () => import("./commands/abort.js"),
  },
];
