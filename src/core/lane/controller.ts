import { digest } from "../json.js";
import { nameOf } from "../models.js";
import { AgentHarnessError, type Model, type UserMessage } from "../ports/index.js";
import type { CompiledSchema } from "../schema.js";
import { outcomeKey } from "../session/keys.js";
import type { Budget, ErrorInfo, Intent, Outcome } from "../session/records.js";
import { budgetOf, unpriced } from "./budget.js";
import { deferredOf } from "./deferred.js";
import { LaneDesk, type Screening } from "./desk.js";
import type { Drive, DriveOptions, Profile } from "./drive.js";
import { Effects } from "./effects.js";
import { assertFits } from "./input-size.js";
import type { Journal } from "./journal.js";
import { withParsedOutput } from "./output.js";
import { addMessages, consume } from "./queues.js";
import type { Operation } from "./state.js";
import { outcomeOf, parentLaneOf } from "./status.js";

interface RunOptions extends DriveOptions {
  runId: string | undefined;
  budget: Budget;
  deferred?: boolean;
}

const needsModel = (intent: Intent) => intent.kind !== "navigation" || intent.summarize;

/** Accepts, resumes and aborts a lane's operations. Each call checks, writes, and hands over to a drive. */
export class LaneController extends LaneDesk {
  /** The caller's own output schema, which can say more than the JSON Schema that is stored. */
  #output: { runId: string; schema: CompiledSchema } | undefined;

  async prompt(messages: UserMessage[], options: RunOptions): Promise<Outcome> {
    const { log, hooks, options: harness } = this.runtime;
    const { runId = log.newId(), budget, deferred, child, outputSchema } = options;
    const input = digest(messages);
    const checkInput = (seen: string | undefined) => {
      if (seen !== input)
        throw this.refusal("id_conflict", `has seen the runId ${JSON.stringify(runId)} with other input.`);
    };

    return this.#outcome(async (journal) => {
      const open = journal.state.operation;
      if (open?.runId === runId) {
        checkInput(open.intent.kind === "run" ? open.intent.digest : undefined);
        if (outputSchema) this.#output = { runId, schema: outputSchema };
        // A prompt that is sent again may raise its budget, and never takes back what `resume` gave.
        const raised = Object.entries(budget).filter(
          ([name, limit]) => limit > (open.budget[name as keyof Budget] ?? -1),
        );
        return this.#carryOn(journal, open, Object.fromEntries(raised), options);
      }
      const stored = options.runId === undefined ? undefined : await this.storedOutcome(runId);
      if (stored) {
        checkInput(stored.digest);
        return stored.outcome;
      }
      if (this.screening?.runId === runId) {
        checkInput(this.screening.digest);
        return this.screening;
      }
      this.#assertIdle(journal);

      const model = await this.#readyModel(journal, child?.profile ?? this.runtime.profile, {
        ...harness.budget,
        ...budget,
      });
      if (deferred) deferredOf(model);
      const accept = (current: Journal, accepted: UserMessage[]) => {
        const parentLane = child?.parent.journal.lane;
        const intent = {
          digest: input,
          budget: harness.budget,
          deferred,
          outputSchema: outputSchema?.json,
          parentLane,
        };
        this.#open(current, runId, { kind: "run", ...intent });
        if (Object.keys(budget).length > 0) current.record({ type: "budget_changed", budget });
        current.emit({ type: "run_start", parentLane });
        if (accepted.length > 0) consume(current, "nextRun");
        addMessages(current, accepted);
        this.#output = outputSchema && { runId, schema: outputSchema };
      };
      if (hooks.has("before_run")) return this.#screen({ runId, digest: input }, messages, model, accept, options);
      await assertFits(this.runtime.models, model, messages);
      accept(journal, messages);
      return this.start(journal, false, options);
    }, outputSchema);
  }

  /** Runs `before_run` outside the line of admitted calls, so that it can use its lane, and an abort can end it. */
  #screen(
    identity: Pick<Screening, "runId" | "digest">,
    prompt: UserMessage[],
    model: Model,
    accept: (journal: Journal, messages: UserMessage[]) => void,
    options: DriveOptions,
  ): Screening {
    const { runtime } = this;
    runtime.assertRunning();
    const effects = new Effects(runtime, this.name, { aborting: false }, this.gate);
    const screened = effects.wait(async () => {
      const { event, error } = await runtime.hooks.run("before_run", {
        lane: this.name,
        runId: identity.runId,
        prompt,
      });
      if (error) throw new AgentHarnessError("hook_failed", error);
      await assertFits(runtime.models, model, event.prompt);
      return event.prompt;
    });
    const conclude = () => {
      runtime.screenings.delete(effects);
      return this.admit(async (journal) => {
        this.screening = undefined;
        // An aborted prompt has not passed the hook, so its run is stored without it.
        accept(journal, screening.abort ? [] : await screened);
        if (screening.abort) {
          journal.record({ type: "stop_requested" });
          journal.record({ type: "abort_requested", ...screening.abort });
        }
        return this.start(journal, false, options);
      });
    };
    const screening: Screening = { ...identity, effects, accepted: screened.then(conclude, conclude) };
    runtime.screenings.add(effects);
    this.screening = screening;
    return screening;
  }

  /** Refuses input that the lane's model could never take. */
  async assertFits(journal: Journal, messages: readonly UserMessage[]): Promise<void> {
    const model = await Promise.resolve()
      .then(() => this.#modelOf(journal, this.live?.profile ?? this.runtime.profile))
      .catch(() => undefined);
    await assertFits(this.runtime.models, model, messages);
  }

  /** Starts a compaction or a navigation, if `check` lets it. */
  begin(intent: Exclude<Intent, { kind: "run" }>, check: (journal: Journal) => unknown): Promise<Outcome> {
    return this.#outcome(async (journal) => {
      this.#assertIdle(journal);
      await check(journal);
      if (needsModel(intent)) await this.#readyModel(journal, this.runtime.profile, this.runtime.options.budget);
      this.#open(journal, this.runtime.log.newId(), intent);
      if (intent.kind === "navigation") journal.emit({ type: "navigation_start", targetId: intent.targetId });
      return this.start(journal, false);
    });
  }

  /** Goes on with the open operation. With `runId`, one that has just finished gives its outcome. */
  async resume(budget: Budget, runId?: string): Promise<Outcome> {
    const root = await this.root();
    return root.#outcome(async (journal) => {
      const op = journal.state.operation;
      if (op && (runId ?? op.runId) === op.runId) return root.#carryOn(journal, op, budget);
      const stored = runId === undefined ? undefined : await root.storedOutcome(runId);
      if (!stored) throw root.refusal("lane_idle", "has nothing to resume.");
      return stored.outcome;
    });
  }

  async abort(error?: ErrorInfo): Promise<Outcome | undefined> {
    const drive = await this.admit((journal) => {
      if (this.screening) {
        this.screening.abort ??= { error };
        this.screening.effects.interrupt("abort");
        return this.screening;
      }
      const op = journal.state.operation;
      if (op && !op.aborting) journal.record({ type: "abort_requested", error });
      return op ? (this.live ?? this.start(journal, true)) : undefined;
    });
    if (!drive) return undefined;
    if ("accepted" in drive) return (await drive.accepted).done;
    await this.runtime.log.writer.commit(true);
    drive.effects.interrupt("abort");
    return drive.done;
  }

  storedOutcome(runId: string): Promise<{ outcome: Outcome; digest?: string } | undefined> {
    return this.runtime.log.get(outcomeKey(this.name, runId));
  }

  #assertIdle({ state }: Journal): void {
    if (this.screening)
      throw this.refusal("lane_busy", `is taking the prompt ${JSON.stringify(this.screening.runId)}.`);
    if (!state.operation) return;
    const { intent, runId } = state.operation;
    const advice = this.live ? "Wait for it, queue the input, or use another lane." : "Resume or abort it first.";
    throw this.refusal("lane_busy", `has an open ${intent.kind}, ${JSON.stringify(runId)}. ${advice}`);
  }

  /** Admits a call that leads to a drive, or to an outcome that is already known, and waits for that outcome. */
  async #outcome(call: (journal: Journal) => Promise<Drive | Screening | Outcome>, schema?: CompiledSchema) {
    const admitted = await this.admit(call);
    const found = "accepted" in admitted ? await admitted.accepted : admitted;
    const parks = "op" in found && this.runtime.options.manual && !found.parent;
    if ("op" in found && !parks) return withParsedOutput(await found.done, schema ?? found.outputSchema);
    const outcome = "op" in found ? outcomeOf(found.op, "suspended", { reason: "manual" }) : found;
    await this.runtime.log.writer.commit(true);
    return withParsedOutput(outcome, schema);
  }

  #open(journal: Journal, runId: string, intent: Intent): void {
    this.runtime.assertRunning();
    journal.addRecord({ type: "operation_started", runId, sourceLeafId: journal.state.leafId, intent });
    journal.checkpoint();
  }

  /** Joins the open operation's drive or, if all that it needs is here, starts one. */
  async #carryOn(journal: Journal, op: Operation, budget: Budget, options: DriveOptions = {}): Promise<Drive> {
    const { live } = this;
    if (!live || budget.dollars !== undefined) await this.assertResumable(journal, op, budget, options.child?.profile);
    this.runtime.assertRunning();
    if (Object.keys(budget).length > 0 && !live?.ended) journal.record({ type: "budget_changed", budget });
    if (live) return live;
    journal.record({ type: "operation_resumed" });
    journal.checkpoint();
    if (op.intent.kind === "run") journal.emit({ type: "run_resume", parentLane: op.intent.parentLane });
    const outputSchema = this.#output?.runId === op.runId ? this.#output.schema : undefined;
    return this.start(journal, true, { ...options, outputSchema });
  }

  /** Refuses to go on without a tool or a model that the operation needs. */
  async assertResumable(journal: Journal, op: Operation, budget: Budget = {}, profile = this.runtime.profile) {
    if (op.aborting) return;
    if (this.runtime.options.missing) throw new AgentHarnessError("requirement_missing", this.runtime.options.missing);
    const missing =
      !this.live &&
      op.calls.find(({ toolName, approval }) => approval?.answer?.approved !== false && !profile.toolbox.get(toolName));
    if (missing)
      throw this.refusal("tool_missing", `cannot go on without the tool ${missing.toolName}. Add it, or abort.`);
    if (op.deferred) this.runtime.models.resolve(op.deferred.model, this.name);
    if (needsModel(op.intent)) await this.#readyModel(journal, profile, { ...budgetOf(this.runtime, op), ...budget });
  }

  /** The lane's model, counting a choice that waits to be written. */
  #modelOf({ state, context }: Journal, profile: Profile): Model {
    const chosen = state.operation?.writes.flatMap(({ entry }) => (entry.type === "model_change" ? [entry.model] : []));
    const ref = chosen?.at(-1) ?? context.settings.model;
    return ref ? this.runtime.models.resolve(ref, this.name) : profile.model;
  }

  /** The lane's model. Refuses if it, or the harness, cannot do the work. */
  async #readyModel(journal: Journal, profile: Profile, budget: Budget): Promise<Model> {
    const { runtime } = this;
    const { state } = journal;
    if (runtime.options.missing) throw new AgentHarnessError("requirement_missing", runtime.options.missing);
    const misspelt = runtime.misspeltGuard();
    if (misspelt) throw new AgentHarnessError("invalid_argument", misspelt);
    const model = this.#modelOf(journal, profile);
    // In manual drive every reply may be injected.
    if (model.unusable && !runtime.options.manual) {
      throw new AgentHarnessError("model_missing", `${nameOf(model)}: ${model.unusable}`);
    }
    const refusal = await unpriced(runtime, budget, model, state.operation ? state.operation.usage.cost : 0);
    if (refusal) throw refusal;
    return model;
  }

  /** A subagent is driven by its parent's call, so it is the topmost run that resumes. */
  async root(): Promise<LaneController> {
    const parent = await this.admit((journal) => parentLaneOf(journal.state.operation));
    return parent === undefined ? this : this.runtime.lanes.get(parent).root();
  }

  refusal(code: AgentHarnessError["code"], problem: string): AgentHarnessError {
    return new AgentHarnessError(code, `Lane ${JSON.stringify(this.name)} ${problem}`);
  }
}
