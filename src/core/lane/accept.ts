import { Effects } from "../effects/effects.js";
import { deferredOf } from "../loop/model/deferred.js";
import { AgentHarnessError, CompactionError, type Json, type Model, type UserMessage } from "../ports/index.js";
import type { Budget, ErrorInfo, Intent, Outcome } from "../session/records.js";
import { findEntry } from "../session/tree.js";
import { readOutcome } from "../state/checkpoint.js";
import type { Journal } from "../state/journal.js";
import { addMessages, consume } from "../state/queues.js";
import { contextOf, endsWith, type Operation } from "../state/state.js";
import { ownerLaneOf, parentLaneOf } from "../state/status.js";
import { givesWay } from "../state/wait.js";
import { digest } from "../values/json.js";
import { requestAbort } from "./abort.js";
import { assertFits, needsModel, readyModel } from "./ready.js";
import { joinOrResume, outcomeOfCall } from "./resume.js";
import type { Drive, DriveOptions, LaneSlot, Screening } from "./slot.js";

interface RunOptions extends DriveOptions {
  runId: string | undefined;
  budget: Budget;
  deferred?: boolean;
  context?: Json;
}

/** Tells apart two prompts with one `runId`. */
export const digestOfPrompt = (messages: UserMessage[], context: unknown) =>
  digest(context === undefined ? messages : { messages, context });

/** Starts a run or, if the lane has seen its `runId`, joins it, resumes it or gives its outcome. */
export function prompt(slot: LaneSlot, messages: UserMessage[], options: RunOptions): Promise<Outcome> {
  const { shared } = slot;
  const { runId = shared.log.newId(), budget, deferred, child, outputSchema, context } = options;
  const run = { ...options, runId, digest: digestOfPrompt(messages, context) };
  const assertSameInput = (seen: string | undefined) => {
    if (seen !== run.digest)
      throw slot.refusal(
        "id_conflict",
        `has seen the runId ${JSON.stringify(runId)} with other input or another context.`,
      );
  };

  async function take(journal: Journal): Promise<Drive | Screening | Outcome> {
    const open = journal.state.operation;
    if (open?.runId === runId) {
      assertSameInput(open.intent.kind === "run" ? open.intent.digest : undefined);
      if (outputSchema) slot.output = { runId, schema: outputSchema };
      // A prompt that is sent again may raise its budget, and never takes back what `resume` gave.
      const raised = Object.entries(budget).filter(
        ([name, limit]) => limit > (open.budget[name as keyof Budget] ?? -1),
      );
      return joinOrResume(slot, journal, Object.fromEntries(raised), options);
    }
    if (slot.screening?.runId === runId) {
      assertSameInput(slot.screening.digest);
      return slot.screening;
    }
    const stored = options.runId === undefined ? undefined : await readOutcome(shared.log, slot.name, runId);
    if (stored) {
      assertSameInput(stored.digest);
      return stored.outcome;
    }

    const outage = slot.live ? undefined : outageOf(open);
    if (!outage) assertIdle(slot, journal);
    const model = await readyModel(shared, journal, { ...shared.options.budget, ...budget }, child?.profile);
    if (deferred) deferredOf(model);
    const isScreened = shared.hooks.has("before_run");
    if (!isScreened) await assertFits(shared.models, model, messages);
    if (outage) await giveUpOutage(slot, journal, outage);
    if (isScreened) return screen(slot, run, messages, model);
    openRun(slot, journal, run, messages);
    return slot.start(journal, options);
  }
  return outcomeOfCall(slot, take, outputSchema);
}

/** The error of the outage that is all that a run waits for. */
function outageOf(op: Operation | null): ErrorInfo | undefined {
  const { waiting, error } = op?.suspension ?? {};
  const isOwnRun = parentLaneOf(op) === undefined && ownerLaneOf(op) === undefined;
  return isOwnRun && givesWay(op?.suspension) && !waiting ? error : undefined;
}

/** Fails the open run to make way for a new one, which gets the input that was queued for it. */
async function giveUpOutage(slot: LaneSlot, journal: Journal, error: ErrorInfo): Promise<void> {
  for (const item of journal.state.queue.filter((queued) => endsWith(journal.op, queued))) {
    journal.addRecord({ type: "message_dequeued", itemId: item.id, consumed: false });
    journal.addRecord({
      type: "message_queued",
      item: { ...item, queue: "nextRun", context: contextOf(journal.op) ?? null },
    });
  }
  await (await requestAbort(slot, journal, error)).done;
}

type NewRun = RunOptions & { runId: string; digest: string };

function openRun(slot: LaneSlot, journal: Journal, run: NewRun, messages: UserMessage[]): void {
  const { runId, budget, deferred, outputSchema } = run;
  const parentLane = run.child?.parent.journal.lane;
  const intent = { digest: run.digest, budget: slot.shared.options.budget, deferred, outputSchema: outputSchema?.json };
  slot.open(journal, runId, { kind: "run", ...intent, parentLane, context: run.context }, budget);
  for (const queue of messages.length > 0 ? (["nextRun", "background"] as const) : []) consume(journal, queue);
  addMessages(journal, messages);
  slot.output = outputSchema && { runId, schema: outputSchema };
}

/** Runs `before_run` between two turns at the lane, so that the hook can use its lane, and an abort can end it. */
function screen(slot: LaneSlot, run: NewRun, prompt: UserMessage[], model: Model): Screening {
  const { shared } = slot;
  shared.lifetime.assertRunning();
  const effects = new Effects(shared, slot.name, { aborting: false }, slot.gate);
  const screened = effects.wait(async () => {
    const { event, error } = await shared.hooks.run("before_run", {
      lane: slot.name,
      runId: run.runId,
      context: run.context,
      prompt,
    });
    if (error) throw new AgentHarnessError("hook_failed", error);
    await assertFits(shared.models, model, event.prompt);
    return event.prompt;
  });
  const accept = () =>
    slot.inTurn(async (journal) => {
      slot.screening = undefined;
      // An aborted prompt has not passed the hook, so its run is stored without it.
      openRun(slot, journal, run, screening.abort ? [] : await screened);
      if (screening.abort) {
        journal.record({ type: "stop_requested" });
        journal.record({ type: "abort_requested", ...screening.abort });
      }
      return slot.start(journal, run);
    });
  const screening: Screening = {
    runId: run.runId,
    digest: run.digest,
    context: run.context,
    effects,
    accepted: screened.then(accept, accept),
  };
  shared.lifetime.track(effects, screened);
  slot.screening = screening;
  return screening;
}

/** Starts a compaction or a navigation. */
export function begin(slot: LaneSlot, intent: Intent & { kind: "compaction" | "navigation" }, runId?: string) {
  return outcomeOfCall(slot, async (journal) => {
    if (runId !== undefined && journal.state.operation?.runId === runId) return joinOrResume(slot, journal, {});
    const stored = runId === undefined ? undefined : await readOutcome(journal.log, slot.name, runId);
    if (stored) return stored.outcome;
    assertIdle(slot, journal);
    if (intent.kind === "compaction" && journal.context.items.length <= 1)
      throw new CompactionError("nothing_to_compact", "The conversation is too short to compact.");
    if (intent.kind === "navigation" && intent.targetId !== null) await findEntry(journal.log, intent.targetId);
    if (needsModel(intent)) await readyModel(slot.shared, journal, slot.shared.options.budget);
    slot.open(journal, runId ?? journal.log.newId(), intent);
    return slot.start(journal);
  });
}

function assertIdle(slot: LaneSlot, { state: { operation } }: Journal): void {
  if (slot.screening) throw slot.refusal("lane_busy", `is taking the prompt ${JSON.stringify(slot.screening.runId)}.`);
  if (!operation) return;
  const advice = slot.live ? "Wait for it, queue the input, or use another lane." : "Resume or abort it first.";
  throw slot.refusal(
    "lane_busy",
    `has an open ${operation.intent.kind}, ${JSON.stringify(operation.runId)}. ${advice}`,
  );
}
