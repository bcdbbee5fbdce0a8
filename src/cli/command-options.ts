import { AGENT, count, flag, time, valued } from "./options.js";

// The options of single commands, from which the commands have their types.

export const RUN = {
  skill: valued("--skill <name>", "start with this skill's instructions").conflicts(["template", "attach"]),
  template: valued("--template <name>", "fill in this template, with the prompt as its arguments").conflicts("attach"),
};

export const SETTLE = {
  done: flag("--done", "it took effect").conflicts("notRun"),
  notRun: flag("--not-run", "it had no effect, and may run again").conflicts("result"),
  result: valued("--result <text>", "with --done: what the call or, as JSON, its step would have returned"),
  step: valued("--step <name>", "which step is meant, if several are uncertain"),
};

export const POOL = {
  app: valued("--app <file>", "a module whose default export gives a session's harness").conflicts(
    Object.values(AGENT).map((option) => option.attributeName()),
  ),
  concurrency: valued(
    "--concurrency <n>",
    "how many sessions to hold at once (default: 1000, or 20 with --mcp)",
    count,
  ),
  grace: valued("--grace <seconds>", "how long running tools get after SIGTERM (default: 10)", count),
  frozenAfter: valued(
    "--frozen-after <seconds>",
    "on PostgreSQL, how long it may be silent and keep its sessions (default: 60)",
    count,
  ),
};

export const SUBMIT = {
  wait: flag("--wait", "wait until the run ends or needs you, and print its answer"),
  at: valued("--at <time>", "start the prompt at this time, such as 2030-05-01T09:00", time),
  steer: flag("--steer", "give the text to the open run, before its next request"),
  followUp: flag("--follow-up", "give the text to the open run, when it would otherwise end"),
  approve: valued("--approve <call>", "let a waiting call run"),
  deny: valued("--deny <call>", "refuse a waiting call"),
  signal: valued("--signal <name>", "send this signal, with the text as its value"),
  resume: flag("--resume", "go on with the open run, under the budget given"),
  abort: flag("--abort", "end the run that --run-id names, or else the current one"),
};
