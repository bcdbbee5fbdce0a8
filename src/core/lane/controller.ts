import { digest } from "../json.js";
import { AgentHarnessError, type ModelRef, type UserMessage } from "../ports/index.js";
import type { CompiledSchema } from "../schema.js";
import { outcomeKey } from "../session/keys.js";
import type { Budget, Intent, Outcome } from "../session/records.js";
import { budgetOf, unpriced } from "./budget.js";
import { deferredOf } from "./deferred.js";
import { childLane } from "./delegation.js";
import { LaneDesk } from "./desk.js";
import type { Drive, DriveOptions } from "./drive.js";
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

/** Accepts, resumes and aborts a lane's operations. Each call checks, writes, and hands over to a drive. */
export class LaneController extends LaneDesk {
  /** The caller's own output schema, which can say more than the JSON Schema that is stored. */
  #output: { runId: string; schema: CompiledSchema } | undefined;

  async prompt(messages: UserMessage[], options: RunOptions): Promise<Outcome> {
    const { log, hooks, models, options: harness } = this.runtime;
    const { runId = log.newId(), budget, deferred, child, outputSchema } = options;
    const input = digest(messages);
    const checkInput = (seen: string | undefined) => {
      if (seen !== input)
        throw this.#refusal("id_conflict", `has seen the runId ${JSON.stringify(runId)} with other input.`);
    };

    return this.#outcome(async (journal) => {
      const open = journal.state.operation;
      if (open?.runId === runId) {
        checkInput(open.intent.kind === "run" ? open.intent.digest : undefined);
        if (outputSchema) this.#output = { runId, schema: outputSchema };
        return this.#carryOn(journal, open, {}, options);
      }
      const stored = options.runId === undefined ? undefined : await this.storedOutcome(runId);
      if (stored) {
        checkInput(stored.digest);
        return stored.outcome;
      }
      this.assertIdle(journal);

      const { model: ref } = journal.context.settings;
      const model = ref ? models.resolve(ref) : (child?.profile ?? this.runtime.profile).model;
      if (deferred) deferredOf(model);
      const refusal = await unpriced(this.runtime, { ...harness.budget, ...budget }, model);
      if (refusal) throw refusal;
      if (hooks.has("before_run")) {
        const { event, error } = await this.standAside(() =>
          hooks.run("before_run", { lane: this.name, runId, prompt: messages }),
        );
        if (error) throw new AgentHarnessError("hook_failed", error);
        messages = event.prompt;
      }

      const parentLane = child?.parent.journal.lane;
      const intent = { digest: input, budget: harness.budget, deferred, outputSchema: outputSchema?.json, parentLane };
      this.#open(journal, runId, { kind: "run", ...intent });
      if (Object.keys(budget).length > 0) journal.record({ type: "budget_changed", budget });
      journal.emit({ type: "run_start", parentLane });
      consume(journal, "nextRun");
      addMessages(journal, messages);
      this.#output = outputSchema && { runId, schema: outputSchema };
      return this.start(journal, false, options);
    }, outputSchema);
  }

  /** Starts a compaction or a navigation, if `check` lets it. */
  begin(intent: Exclude<Intent, { kind: "run" }>, check: (journal: Journal) => unknown): Promise<Outcome> {
    return this.#outcome(async (journal) => {
      this.assertIdle(journal);
      await check(journal);
      if (intent.kind === "compaction" || intent.summarize) this.#modelOf(journal);
      this.#open(journal, this.runtime.log.newId(), intent);
      if (intent.kind === "navigation") journal.emit({ type: "navigation_start", targetId: intent.targetId });
      return this.start(journal, false);
    });
  }

  async resume(budget: Budget): Promise<Outcome> {
    const root = await this.#root();
    return root.#outcome((journal) => {
      const op = journal.state.operation;
      if (!op) throw root.#refusal("lane_idle", "has nothing to resume.");
      return root.#carryOn(journal, op, budget);
    });
  }

  async abort(): Promise<Outcome | undefined> {
    const drive = await this.admit((journal) => {
      const op = journal.state.operation;
      if (op && !op.aborting) journal.record({ type: "abort_requested" });
      return op ? (this.live ?? this.start(journal, true)) : undefined;
    });
    if (!drive) return undefined;
    await this.runtime.log.writer.commit(true);
    drive.effects.interrupt("abort");
    return drive.done;
  }

  /** Stores the answer to a request for approval, made on this lane or by a subagent below it, and goes on. */
  async answer(callId: string, approved: boolean, reason?: string): Promise<Outcome> {
    const root = await this.#root();
    const runId = await root.admit((journal) => journal.state.operation?.runId);
    if (!(await root.#storeAnswer(callId, approved, reason))) {
      throw this.#refusal("approval_not_pending", `has no call ${JSON.stringify(callId)} that waits for an answer.`);
    }
    // Not waited for, so that the answer and the end of the suspension share a batch.
    this.runtime.log.writer.commit(true).catch(() => {});
    return root.#outcome(async (journal) => {
      const op = journal.state.operation;
      if (op && op.runId === runId) return root.#carryOn(journal, op, {});
      return (await root.storedOutcome(runId as string))?.outcome as Outcome;
    });
  }

  storedOutcome(runId: string): Promise<{ outcome: Outcome; digest?: string } | undefined> {
    return this.runtime.log.get(outcomeKey(this.name, runId));
  }

  assertIdle({ state }: Journal): void {
    if (!state.operation) return;
    const { intent, runId } = state.operation;
    const advice = this.live ? "Wait for it, queue the input, or use another lane." : "Resume or abort it first.";
    throw this.#refusal("lane_busy", `has an open ${intent.kind}, ${JSON.stringify(runId)}. ${advice}`);
  }

  /** Admits a call that leads to a drive, or to an outcome that is already known, and waits for that outcome. */
  async #outcome(call: (journal: Journal) => Drive | Outcome | Promise<Drive | Outcome>, schema?: CompiledSchema) {
    const found = await this.admit(call);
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
    const { runtime } = this;
    const profile = options.child?.profile ?? runtime.profile;
    const live = this.live;
    if (!op.aborting && (!live || budget.dollars !== undefined)) {
      const missing = op.calls.find(({ toolName }) => !live && !profile.toolbox.get(toolName));
      if (missing)
        throw this.#refusal("tool_missing", `cannot go on without the tool ${missing.toolName}. Add it, or abort.`);
      if (op.deferred) runtime.models.resolve(op.deferred.model);
      const needsModel = op.intent.kind !== "navigation" || op.intent.summarize;
      const model = (needsModel && this.#modelOf(journal)) || profile.model;
      const refusal = await unpriced(runtime, { ...budgetOf(runtime, op), ...budget }, model, op.usage.cost);
      if (refusal) throw refusal;
    }
    runtime.assertRunning();
    if (Object.keys(budget).length > 0 && !live?.ended) journal.record({ type: "budget_changed", budget });
    if (live) return live;
    journal.record({ type: "operation_resumed" });
    if (op.intent.kind === "run") journal.emit({ type: "run_resume", parentLane: op.intent.parentLane });
    const outputSchema = this.#output?.runId === op.runId ? this.#output.schema : undefined;
    return this.start(journal, true, { ...options, outputSchema });
  }

  /** The model that the lane has chosen, if it has, counting a choice that waits to be written. */
  #modelOf({ state, context }: Journal) {
    const chosen = state.operation?.writes.flatMap(({ entry }): ModelRef[] =>
      entry.type === "model_change" ? [entry.model] : [],
    );
    const ref = chosen?.at(-1) ?? context.settings.model;
    return ref && this.runtime.models.resolve(ref);
  }

  /** A subagent is driven by its parent's call, so it is the topmost run that resumes. */
  async #root(): Promise<LaneController> {
    const parent = await this.admit((journal) => parentLaneOf(journal.state.operation));
    return parent === undefined ? this : this.runtime.lanes.get(parent).#root();
  }

  /** Applies `visit` to the request for approval of a call, wherever it is below this lane. */
  async #withApproval<T>(callId: string, visit: (journal: Journal, op: Operation) => T): Promise<T | undefined> {
    const found = await this.admit((journal) => {
      const op = journal.state.operation;
      if (!op || op.aborting) return { children: [] };
      if (op.calls.some((call) => call.callId === callId)) return { value: visit(journal, op) };
      return { children: op.calls.flatMap((call) => this.runtime.lanes.find(childLane(this.name, call.callId)) ?? []) };
    });
    for (const child of found.children ?? []) {
      const value = await child.#withApproval(callId, visit);
      if (value !== undefined) return value;
    }
    return found.value;
  }

  /** Giving the same answer again is harmless, so a caller that crashed can repeat itself. */
  #storeAnswer(callId: string, approved: boolean, reason: string | undefined) {
    return this.#withApproval(callId, (journal, op) => {
      const approval = op.calls.find((call) => call.callId === callId)?.approval;
      if (approval && !approval.answer) journal.record({ type: "approval_answered", callId, approved, reason });
      if (approval) this.live?.answered.add(callId);
      return approval?.answer?.approved === approved;
    });
  }

  #refusal(code: AgentHarnessError["code"], problem: string): AgentHarnessError {
    return new AgentHarnessError(code, `Lane ${JSON.stringify(this.name)} ${problem}`);
  }
}
