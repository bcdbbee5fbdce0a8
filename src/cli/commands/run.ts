import { laneOf } from "../../agent/lanes.js";
import { openLanes } from "../../agent/standing.js";
import type { Lane } from "../../core/lane/lane.js";
import { givesWay } from "../../core/state/wait.js";
import { withAttachments } from "../attachments.js";
import type { RUN } from "../command-options.js";
import { EXIT, explain, UsageError } from "../errors.js";
import { budgetOf, type Options, type ValuesOf } from "../options.js";
import { readPrompt, readSchema } from "../prompt.js";
import { Runner } from "../runner.js";
import { note } from "../terminal.js";

/** `belay run`. */
export default async function run(options: Options & ValuesOf<typeof RUN>, words: string[]): Promise<number> {
  const { skill, template, runId, deferred, context, attach } = options;
  const { text, parts, late } = await readPrompt(words, { optional: Boolean(skill || template || attach) });
  if (!text.trim() && !skill && !template && !attach) {
    throw new UsageError("There is no prompt. Give one as an argument or on stdin, or use `belay resume`.");
  }
  const input = await withAttachments(text, attach);
  const how = {
    runId,
    deferred,
    context,
    outputSchema: await readSchema(options.outputSchema),
    budget: budgetOf(options),
  };

  let sent = false;
  const status = await Runner.open(options, true, async (runner) => {
    if (!options.session) note(`Session ${runner.agent.harness.session.id}`, "dim");
    const lane = await laneOf(runner.agent.harness, options.lane);
    if (!(await clearTheWay(runner, lane))) return EXIT.suspended;
    return runner.drive(lane, () => {
      sent = true;
      if (late) steerWhenItComes(lane, late);
      if (skill) return lane.skill(skill, text, how);
      if (template) return lane.promptFromTemplate(template, parts.length > 1 ? parts : text, how);
      return lane.prompt(input, how);
    });
  });
  // `suspended` would tell a script that resuming will answer this prompt.
  if (status !== EXIT.suspended || sent) return status;
  throw new Error("The new prompt was not accepted. Finish or abort the earlier run, and then give it again.");
}

/** Gives the run the input of a command that was slow to begin its output. */
function steerWhenItComes(lane: Lane, input: Promise<string>): void {
  input
    .then((text) => (text ? lane.steer(text) : undefined))
    .catch((error) => note(`The input on stdin came too late for this run: ${explain(error)}`, "yellow"));
}

/** Resumes what a crash left open, and whatever else holds this lane. False if the lane is still not free. */
async function clearTheWay(runner: Runner, own: Lane): Promise<boolean> {
  const { harness, options } = runner.agent;
  // A run that has ended only needs its outcome read.
  if (options.runId && (await harness.session.getOutcome(options.runId, own.name))) return true;
  let free = true;
  for (const { lane, suspension } of await openLanes(runner.agent, undefined)) {
    const { operation } = await harness.session.status(lane.name);
    const isOwn = lane.name === own.name;
    // The prompt itself resumes the run whose id it has.
    if (isOwn ? operation && operation.runId === options.runId : suspension) continue;
    // A background call holds no lane, and the new run replaces one that waits for a provider to come back.
    if (isOwn && suspension && (!operation || givesWay(operation))) continue;
    note(`Resuming the run that was left open on lane ${lane.name}.`, "dim");
    const driven = runner.drive(lane, () => lane.resume(), { answer: false });
    if (isOwn) free = await driven.then(async () => !(await harness.session.status(lane.name)).operation);
    else await driven.catch(runner.tolerate);
  }
  return free;
}
