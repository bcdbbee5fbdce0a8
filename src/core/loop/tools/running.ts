import { Aborted, Suspended } from "../../effects/interruptions.js";
import type { Task } from "../../effects/task.js";
import { check, checkChoice, checkDuration, checkFields } from "../../ports/check.js";
import {
  AgentHarnessError,
  SessionError,
  type StepOptions,
  type ToolContext,
  type WaitOptions,
} from "../../ports/index.js";
import { nextTick } from "../../session/writer.js";
import { CallHistory, stepKey } from "../../state/call-history.js";
import { contextOf } from "../../state/state.js";
import { checkName, optionalJson } from "../../values/input.js";
import { toJson } from "../../values/json.js";
import { compileSchema } from "../../values/schema.js";
import { delegate } from "./delegate.js";
import { identityOf, type PreparedCall, replayOf } from "./prepared.js";
import type { ToolScope } from "./scope.js";
import { isInsideStep, runAsStep } from "./step-tracker.js";
import { type StepRequest, takeStep, UncertainStep } from "./steps.js";
import { takeWait, type WaitRequest } from "./waits.js";

const never = () => new Promise<never>(() => {});

/**
 * One start of a tool, and the context that it gets. A suspension, an uncertain step or the end of the run stops it:
 * the promise that the tool awaits then never settles, so no `catch` can go on from there.
 */
export class RunningTool {
  readonly context: ToolContext;
  /** Why it was stopped. */
  readonly stops: unknown[] = [];
  #onRest: (() => void) | undefined;
  #hasReturned = false;
  /** How many steps, waits and subagents are in flight. */
  #busy = 0;
  #isWaiting = false;
  #uses: Map<string, number> | undefined;

  constructor(
    private readonly scope: ToolScope,
    private readonly prepared: PreparedCall,
    private readonly task: Task,
  ) {
    const { journal } = scope;
    const { callId, toolName, idempotencyKey } = identityOf(prepared);
    this.context = task.withSignal<ToolContext>({
      sessionId: journal.log.id,
      lane: journal.lane,
      runId: journal.op.runId,
      callId,
      idempotencyKey,
      context: optionalJson(contextOf(journal.op)),
      update: (progress) => {
        if (!task.over) journal.emit({ type: "tool_update", callId, toolName, progress: toJson(progress) });
      },
      delegate: async (child) => {
        this.#assertOutsideStep("ctx.delegate");
        return this.#track(() => delegate(scope, prepared.call, task, child));
      },
      step: (name, work, options) => this.#step(name, work, options) as never,
      sleep: (until) => this.#sleep(until),
      waitFor: (name, options) => this.#waitFor(name, options) as never,
    });
  }

  /** Calls `onRest` once the tool has returned or been stopped, and nothing that it began is in flight. */
  whenAtRest(onRest: () => void): void {
    this.#onRest = onRest;
  }

  markReturned(): void {
    this.#hasReturned = true;
    this.#checkRest();
  }

  #checkRest(): void {
    if (this.#busy === 0 && (this.#hasReturned || this.stops.length > 0)) this.#onRest?.();
  }

  async #step(name: string, work: StepRequest["work"], options: StepOptions = {}): Promise<unknown> {
    this.#assertReplayable("ctx.step");
    checkName(name, "A step's name");
    check(typeof work === "function", `The step ${JSON.stringify(name)} needs a function.`);
    checkChoice("A step's replay", checkFields("ctx.step", options, ["replay", "recover"]).replay, ["never", "safe"]);
    const advice = "Give each its own, with a number in it if it is in a loop.";
    check(this.#use(stepKey(name)) === 1, `Two steps of this call are named ${JSON.stringify(name)}. ${advice}`);
    const { scope, prepared, task } = this;
    const request: StepRequest = { ...options, name, work: (step) => runAsStep(this, () => work(step)) };
    return this.#withHistory((history) => takeStep(scope, prepared, history, task, request));
  }

  async #sleep(until: number | Date): Promise<void> {
    this.#assertReplayable("ctx.sleep");
    const now = this.scope.options.now();
    const ms = until instanceof Date ? Math.max(0, until.getTime() - now) : until;
    checkDuration("A sleep, unless it is to a valid Date,", ms ?? null);
    await this.#wait("sleep", { wakeAt: Math.ceil(now + ms) });
  }

  async #waitFor(name: string, options: WaitOptions = {}): Promise<unknown> {
    this.#assertReplayable("ctx.waitFor");
    checkName(name, "A signal's name");
    const { schema, timeoutMs, data, early } = checkFields("ctx.waitFor", options, [
      "schema",
      "timeoutMs",
      "data",
      "early",
    ]);
    checkDuration("The timeoutMs of a wait", timeoutMs);
    return this.#wait(`signal ${name}`, {
      name,
      early,
      data: optionalJson(data),
      wakeAt: timeoutMs === undefined ? undefined : Math.ceil(this.scope.options.now() + timeoutMs),
      schema: schema && compileSchema(schema, `The schema of the signal ${JSON.stringify(name)}`),
    });
  }

  async #wait(kind: string, request: Omit<WaitRequest, "key">): Promise<unknown> {
    // The winner of a race could differ when the tool runs again, and with it the steps that follow.
    const advice = "Await them one after the other: a signal that comes early is kept, and waitFor has a timeoutMs.";
    check(!this.#isWaiting, `A call can have one sleep or waitFor at a time. ${advice}`);
    const { scope, prepared, task } = this;
    const key = `${kind} ${this.#use(kind)}`;
    this.#isWaiting = true;
    try {
      return await this.#withHistory((history) => takeWait(scope, prepared.call, history, task, { ...request, key }));
    } finally {
      this.#isWaiting = false;
    }
  }

  /** How often the tool has now asked for this. */
  #use(key: string): number {
    this.#uses ??= new Map();
    const count = (this.#uses.get(key) ?? 0) + 1;
    this.#uses.set(key, count);
    return count;
  }

  /** A suspension waits for the steps in flight, so a step that waited for one would never end. */
  #assertOutsideStep(method: string): void {
    check(!isInsideStep(this), `${method} cannot be used inside a step. Call it before or after the step.`);
  }

  #assertReplayable(method: string): void {
    this.#assertOutsideStep(method);
    const { tool } = this.prepared.ready;
    const advice = 'Put its effects in ctx.step and give it replay: "steps", or mark it readOnly or replay: "safe".';
    check(
      replayOf(tool) !== "never",
      `The tool ${tool.name} cannot use ${method}, since it may not run again. ${advice}`,
    );
  }

  #withHistory<T>(work: (history: CallHistory) => Promise<T>): Promise<T> {
    return this.#track(async () => {
      const history = await historyOf(this.scope, this.prepared);
      return this.task.over ? never() : work(history);
    });
  }

  /** Counts some work as in flight. What it throws for the loop stops the tool, and the rest is the tool's to catch. */
  async #track<T>(work: () => Promise<T>): Promise<T> {
    // Work that was asked for beside a wait may go on, since the signal that ends the wait may depend on it.
    if (this.task.over || this.#hasReturned || this.stops.some((stop) => !(stop instanceof Suspended))) return never();
    this.#busy++;
    try {
      return await work();
    } catch (thrown) {
      if (!this.#isStop(thrown)) throw thrown;
      this.stops.push(thrown);
    } finally {
      this.#busy--;
      // A tick later, so that the tool can first begin whatever follows.
      if (this.#hasReturned || this.stops.length > 0) nextTick(() => this.#checkRest());
    }
    return never();
  }

  #isStop(thrown: unknown): boolean {
    const isOurs = thrown instanceof Suspended || thrown instanceof Aborted || thrown instanceof UncertainStep;
    const isLacking = thrown instanceof AgentHarnessError && thrown.code.endsWith("_missing");
    return isOurs || isLacking || thrown instanceof SessionError || thrown === this.scope.effects.ended;
  }
}

/** A call's steps and waits. One that has never started before has none, which needs no read. */
export function historyOf({ journal }: ToolScope, prepared: PreparedCall): Promise<CallHistory> {
  const { idempotencyKey } = identityOf(prepared);
  prepared.history ??= prepared.isFresh
    ? Promise.resolve(new CallHistory(journal.log, idempotencyKey))
    : CallHistory.load(journal.log, idempotencyKey);
  return prepared.history;
}
