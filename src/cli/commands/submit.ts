import { randomUUID } from "node:crypto";
import type { JsonObject } from "../../core/ports/index.js";
import type { Outcome } from "../../core/session/records.js";
import type { PoolLane, PoolRun } from "../../pool/pool-lane.js";
import { withAttachments } from "../attachments.js";
import type { SUBMIT } from "../command-options.js";
import { describeCall } from "../describe.js";
import { EXIT, UsageError } from "../errors.js";
import { budgetOf, type Options, type ValuesOf } from "../options.js";
import { withPoolClient } from "../pool-client.js";
import { readPrompt, readSchema, signalValue } from "../prompt.js";
import { LEFT_TO_POOL, printAnswer, printOutcome, reportOutcome } from "../report.js";
import { note, print, printJson, safe } from "../terminal.js";

type SubmitOptions = Options & ValuesOf<typeof SUBMIT>;

/** What was stored: a request about a run, queued input, or both. */
type Send = (lane: PoolLane) => Promise<{ run?: PoolRun; id?: string }>;

const ACTIONS = ["steer", "followUp", "approve", "deny", "signal", "resume", "abort"] as const;
type Action = (typeof ACTIONS)[number] | "prompt";

/** The options that mean something only beside certain actions. */
const GOES_WITH: Partial<Record<keyof SubmitOptions, Action[]>> = {
  reason: ["deny"],
  args: ["approve"],
  by: ["approve", "deny"],
  call: ["signal"],
  id: ["signal"],
  at: ["prompt"],
  attach: ["prompt", "steer", "followUp"],
  context: ["prompt", "steer", "followUp"],
};

/** `belay submit`. */
export default async function submit(options: SubmitOptions, words: string[]): Promise<number> {
  const { store, session = randomUUID(), json } = options;
  const send = await requestOf(actionOf(options), options, words);
  return withPoolClient(store, session, async (pool) => {
    const lane = pool.lane(session, options.lane);
    const { run, id } = await send(lane);
    if (!options.session) note(`Session ${session}`, "dim");
    if (!run)
      note(
        id ? "No run is open, so this goes before the next prompt." : "The lane has no run that is open or waiting.",
      );
    if (run && options.wait) return report(await run.wait(), lane, options);
    const stored = id ?? run?.runId;
    if (json) printJson({ session, lane: lane.name, runId: run?.runId, id });
    else if (stored) print(safe(stored));
    return EXIT.completed;
  });
}

/** Sends the pool what another command could not do itself. */
export async function leaveToPool(options: SubmitOptions): Promise<number> {
  const status = await submit(options, []);
  if (!options.wait) note(LEFT_TO_POOL);
  return status;
}

function actionOf(options: SubmitOptions): Action {
  const [action, other] = ACTIONS.filter((name) => options[name] !== undefined);
  if (other)
    throw new UsageError("Give only one of --steer, --follow-up, --approve, --deny, --signal, --resume and --abort.");
  if (!options.session && (action || options.runId))
    throw new UsageError("This needs --session, to say which is meant.");
  for (const [name, actions] of Object.entries(GOES_WITH)) {
    if (options[name as keyof SubmitOptions] === undefined || actions.includes(action ?? "prompt")) continue;
    throw new UsageError(
      `--${name} goes with ${actions[0] === "prompt" ? "a prompt" : `--${actions.join(" or --")}`}.`,
    );
  }
  return action ?? "prompt";
}

/** Checks the arguments, and gives the call that the command asks for. */
async function requestOf(action: Action, options: SubmitOptions, words: string[]): Promise<Send> {
  const { runId, approve, deny, signal, args, by, context, deferred, at, attach } = options;
  const budget = budgetOf(options);
  if (signal) {
    const value = signalValue(signal, words.length > 0 ? words.join(" ") : undefined);
    return async (lane) => {
      // The run may have ended by the time the signal is stored.
      const run = await lane.current();
      await lane.signal(signal, value, { callId: options.call, id: options.id });
      return { run };
    };
  }
  if (action !== "prompt" && action !== "steer" && action !== "followUp") {
    if (words.length > 0) throw new UsageError(`--${action} takes no prompt.`);
    if (approve) return async (lane) => ({ run: await lane.approve(approve, { args, by }) });
    if (deny) return async (lane) => ({ run: await lane.deny(deny, options.reason, { by }) });
    return async (lane) => ({ run: await (action === "abort" ? lane.abort({ runId }) : lane.resume({ budget })) });
  }

  const mayOnlyWait = action === "prompt" && words.length === 0 && !attach && runId !== undefined && options.wait;
  const { text } = await readPrompt(words, { optional: mayOnlyWait || attach !== undefined });
  if (mayOnlyWait && !text) return async (lane) => ({ run: lane.run(runId) });
  if (!text.trim() && !attach) throw new UsageError("There is no prompt. Give one as an argument or on stdin.");
  const input = await withAttachments(text, attach);
  if (action !== "prompt") {
    return async (lane) => ({ run: await lane.current(), ...(await lane[action](input, { id: runId, context })) });
  }
  const outputSchema = (await readSchema(options.outputSchema)) as JsonObject | undefined;
  return async (lane) => ({ run: await lane.submit(input, { runId, deferred, outputSchema, budget, context, at }) });
}

/** As for `belay run`, but a suspended run goes on through the pool. */
function report(outcome: Outcome, lane: PoolLane, options: Options): number {
  if (options.json) printOutcome(lane.name, outcome);
  else printAnswer(outcome);
  for (const call of outcome.pending ?? []) note(`${describeCall(call, 2000)} ${call.reason ?? ""}`.trim());
  const where = options.lane ? ["--lane", lane.name] : [];
  return reportOutcome(outcome, lane.session, options, ([name, ...args]) => ["submit", `--${name}`, ...args, ...where]);
}
