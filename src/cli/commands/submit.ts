import { randomUUID } from "node:crypto";
import type { JsonObject } from "../../core/ports/index.js";
import type { Outcome } from "../../core/session/records.js";
import type { PoolLane, PoolRun } from "../../pool/pool-lane.js";
import { connectPool } from "../../pool/start.js";
import { describeCall } from "../describe.js";
import { EXIT, UsageError } from "../errors.js";
import { budgetOf, type Options } from "../options.js";
import { readPrompt, readSchema } from "../prompt.js";
import { printAnswer, printOutcome, reportOutcome } from "../report.js";
import { note, print, printJson, safe } from "../terminal.js";

interface SubmitOptions extends Options {
  wait?: boolean;
  steer?: boolean;
  followUp?: boolean;
  approve?: string;
  deny?: string;
  reason?: string;
  resume?: boolean;
  abort?: boolean;
}

const WITH_TEXT = ["steer", "followUp"] as const;
const WITHOUT_TEXT = ["approve", "deny", "resume", "abort"] as const;

/** `belay submit`. */
export default async function submit(options: SubmitOptions, words: string[]): Promise<number> {
  const { store, session = randomUUID(), json } = options;
  if (store === undefined) throw new UsageError("Give the workers' store as --store postgres://…, or in BELAY_STORE.");
  const send = await requestOf(options, words);

  const pool = await connectPool(store);
  try {
    const lane = pool.lane(session, options.lane);
    const { run, id } = await send(lane);
    if (!options.session) note(`Session ${session}`, "dim");
    if (!run)
      note(
        id ? "No run is open, so this goes before the next prompt." : "The lane has no run that is open or waiting.",
      );
    if (json && !(run && options.wait)) printJson({ session, lane: lane.name, runId: run?.runId, id });
    if (run && options.wait) return report(await run.wait(), lane, options);
    const stored = id ?? run?.runId;
    if (stored && !json) print(safe(stored));
    return EXIT.completed;
  } finally {
    await pool.close();
  }
}

/** Checks the command line, and gives the call that it asks for. */
async function requestOf(options: SubmitOptions, words: string[]) {
  const { runId, approve, deny, deferred } = options;
  const [action, other] = [...WITH_TEXT, ...WITHOUT_TEXT].filter((name) => options[name] !== undefined);
  if (other) throw new UsageError("Give only one of --steer, --follow-up, --approve, --deny, --resume and --abort.");
  if (!options.session && (action || runId)) throw new UsageError("This needs --session, to say which is meant.");
  if (options.reason && !deny) throw new UsageError("--reason goes with --deny.");
  const takesText = !WITHOUT_TEXT.includes(action as never);
  if (!takesText && words.length > 0) throw new UsageError(`--${action} takes no prompt.`);
  const mayOnlyWait = !action && words.length === 0 && runId !== undefined && options.wait;
  const text = takesText ? (await readPrompt(words, { optional: mayOnlyWait })).text : "";
  const onlyWaits = mayOnlyWait && !text;
  if (takesText && !text.trim() && !onlyWaits) {
    throw new UsageError("There is no prompt. Give one as an argument or on stdin.");
  }
  const outputSchema = (await readSchema(options.outputSchema)) as JsonObject | undefined;
  const budget = budgetOf(options);

  return async (lane: PoolLane): Promise<{ run?: PoolRun; id?: string }> => {
    if (onlyWaits) return { run: lane.run(runId) };
    if (approve) return { run: await lane.approve(approve) };
    if (deny) return { run: await lane.deny(deny, options.reason) };
    if (action === "resume") return { run: await lane.resume({ budget }) };
    if (action === "abort") return { run: await lane.abort({ runId }) };
    if (action !== "steer" && action !== "followUp")
      return { run: await lane.submit(text, { runId, deferred, outputSchema, budget }) };
    const run = await lane.current();
    return { run, ...(await lane[action](text, { id: runId })) };
  };
}

/** As for `belay run`, but a suspended run goes on through the pool. */
function report(outcome: Outcome, lane: PoolLane, options: Options): number {
  if (options.json) printOutcome(lane.name, outcome);
  else printAnswer(outcome);
  for (const call of outcome.pending ?? []) note(`${describeCall(call, 2000)} ${call.reason ?? ""}`.trim());
  const where = options.lane ? ["--lane", lane.name] : [];
  return reportOutcome(outcome, lane.session, options, ([name, ...args]) => ["submit", `--${name}`, ...args, ...where]);
}
