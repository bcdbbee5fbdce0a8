import type { Action, Injection } from "../effects/gate.js";
import { check, checkChoice, checkFields } from "../ports/check.js";
import { type JsonObject, type Model, type Schema, THINKING_LEVELS, type ThinkingLevel } from "../ports/index.js";
import { findSkill, skillText } from "../prompt/skills.js";
import { fillTemplate } from "../prompt/templates.js";
import type { Listener } from "../session/events.js";
import { type Budget, type ErrorInfo, errorInfo, type Outcome, type QueueItem } from "../session/records.js";
import { refOf } from "../setup/models.js";
import { checkBudget, checkModel } from "../setup/options.js";
import { checkName, checkNoOptions, type Input, optionalJson, optionalText, toMessages } from "../values/input.js";
import { toJson } from "../values/json.js";
import { compileSchema } from "../values/schema.js";
import { abort } from "./abort.js";
import { begin, prompt } from "./accept.js";
import { answerCall, editedArgs } from "./answer.js";
import { executeAction, peekAction, runToCompletion } from "./manual.js";
import { cancelQueued, enqueue, write } from "./queue.js";
import { resume } from "./resume.js";
import { type SettleAnswer, type SettleOptions, settleCall } from "./settle.js";
import { type SignalOptions, sendSignal } from "./signal.js";
import type { LaneSlot } from "./slot.js";
import { type LaneSnapshot, snapshotOf, type Watch, watch } from "./watch.js";

/** How to run a prompt. */
export interface PromptOptions<Output = unknown> {
  /** Makes the call safe to repeat: the lane joins that run, resumes it, or returns its stored outcome. */
  runId?: string;
  /** Sends each request to the provider's batch or background API, and suspends until `resume`. */
  deferred?: boolean;
  /** Asks for an answer in JSON that fits this schema, which becomes `outcome.output`. */
  outputSchema?: Schema<Output>;
  /** Replaces these limits of the harness's budget, for this run. */
  budget?: Budget;
  /** JSON for the run's tools and hooks, such as who the user is. It is stored with the run, and no model sees it. */
  context?: unknown;
}

/** Who answers a request for approval, and when. */
export interface AnswerOptions extends Pick<SignalOptions, "by" | "acceptedAt"> {}

/** How to queue input. */
export interface QueueOptions {
  /** Makes the call safe to repeat. */
  id?: string;
  /** With one, the input joins only a run that has the same. */
  context?: unknown;
}

/** For the pool, which stores all the answers that it has been sent before it resumes anything. */
export let slotOf: (lane: Lane) => LaneSlot;

/**
 * A place in the session's tree where work happens, one operation at a time. A call that resolves has been stored.
 * A call that is refused rejects, and has changed nothing.
 */
export class Lane {
  readonly #slot: LaneSlot;

  static {
    slotOf = (lane) => lane.#slot;
  }

  /** Lanes come from the harness. */
  constructor(slot: LaneSlot) {
    this.#slot = slot;
  }

  get name(): string {
    return this.#slot.name;
  }

  /** Starts a run, and resolves when it has an outcome. */
  async prompt<Output = unknown>(input: Input, options: PromptOptions<Output> = {}): Promise<Outcome<Output>> {
    return startRun(this.#slot, input, options);
  }

  /** Starts a run with a skill's instructions, followed by your own. */
  async skill<Output = unknown>(name: string, instructions?: string, options?: PromptOptions<Output>) {
    optionalText(instructions, "instructions");
    const text = skillText(findSkill(this.#slot.shared.options.skills, name));
    return this.prompt(instructions ? `${text}\n\n${instructions}` : text, options);
  }

  /** Starts a run with a filled-in template. A string of arguments is split into words, and quotes join words. */
  async promptFromTemplate<Output = unknown>(
    name: string,
    args: string | readonly string[] = [],
    options?: PromptOptions<Output>,
  ) {
    return this.prompt(fillTemplate(this.#slot.shared.options.templates, name, args), options);
  }

  /** Goes on with the open operation and the background calls, or answers a background result. `budget` sets new totals. */
  async resume(options: { budget?: Budget } = {}): Promise<Outcome> {
    return resume(this.#slot, checkBudget(checkFields("resume", options, ["budget"]).budget));
  }

  /**
   * Ends the open operation, running or suspended, and gives its outcome. Undefined if there is none.
   * With `error` it ends as failed, as when a supervisor gives up on it. A run's background calls end with it, and
   * `runId` names a run whose calls are to end even if it has completed.
   */
  async abort(options: { error?: ErrorInfo; runId?: string } = {}): Promise<Outcome | undefined> {
    const { error, runId } = checkFields("abort", options, ["error", "runId"]);
    for (const field of error ? (["name", "code", "message"] as const) : [])
      checkName(error?.[field], `error.${field}`);
    return abort(this.#slot, error && errorInfo(error), optionalName(runId, "runId"));
  }

  /** Lets a pending call run, with exactly the arguments that were shown or else with `args`, and goes on. */
  async approve(callId: string, options: AnswerOptions & { args?: JsonObject } = {}): Promise<Outcome> {
    const { args } = checkFields("approve", options, ["args", "by", "acceptedAt"]);
    return answerCall(this.#slot, String(callId), {
      approved: true,
      args: editedArgs(args),
      ...this.#answerer(options),
    });
  }

  /** Tells the model that a pending call may not run, and goes on with the run. */
  async deny(callId: string, reason?: string, options: AnswerOptions = {}): Promise<Outcome> {
    const answerer = this.#answerer(checkFields("deny", options, ["by", "acceptedAt"]));
    const answer = { approved: false, reason: optionalText(reason, "reason"), ...answerer };
    return answerCall(this.#slot, String(callId), answer);
  }

  /** Says what became of an uncertain call, of any lane. A run that waited only to repeat it can then be resumed. */
  async settle(callId: string, answer: SettleAnswer, options: SettleOptions = {}): Promise<void> {
    optionalText(checkFields("settle", options, ["by", "step"]).by, "by");
    await settleCall(this.#slot, callId, answer, options);
  }

  /** Gives a value to the oldest `waitFor` of this name, or keeps it for the next. The run goes on at `resume`. */
  async signal(name: string, value?: unknown, options: SignalOptions = {}): Promise<void> {
    const { id, callId } = checkFields("signal", options, ["id", "callId", "by", "acceptedAt"]);
    checkName(name, "A signal's name");
    const checked = { id: optionalName(id, "id"), callId: optionalName(callId, "callId") };
    await sendSignal(this.#slot, name, toJson(value), { ...checked, ...this.#answerer(options) });
  }

  /** Replaces the older part of the context with a summary. */
  async compact(options: { instructions?: string; runId?: string } = {}): Promise<Outcome> {
    checkFields("compact", options, ["instructions", "runId"]);
    const instructions = optionalText(options.instructions, "instructions");
    return begin(this.#slot, { kind: "compaction", instructions }, optionalName(options.runId, "runId"));
  }

  /** Moves the lane to any entry, or with null to an empty conversation. `summarize` brings along what it leaves. */
  async navigateTree(
    targetId: string | null,
    options: { summarize?: boolean; instructions?: string; runId?: string } = {},
  ) {
    checkFields("navigateTree", options, ["summarize", "instructions", "runId"]);
    const instructions = optionalText(options.instructions, "instructions");
    const intent = { kind: "navigation", targetId, summarize: Boolean(options.summarize), instructions } as const;
    return begin(this.#slot, intent, optionalName(options.runId, "runId"));
  }

  /** Gives the open run input that it reads before its next request. */
  steer(input: Input, options?: QueueOptions): Promise<{ id: string }> {
    return this.#enqueue("steer", input, options);
  }

  /** Gives the open run input that it reads when it would otherwise end. */
  followUp(input: Input, options?: QueueOptions): Promise<{ id: string }> {
    return this.#enqueue("followUp", input, options);
  }

  /** Queues input that goes before the next run's prompt. It survives an abort. */
  nextRun(input: Input, options?: QueueOptions): Promise<{ id: string }> {
    return this.#enqueue("nextRun", input, options);
  }

  /** Takes input out of its queue. False if it is no longer there. */
  cancelQueued(id: string): Promise<boolean> {
    return cancelQueued(this.#slot, id);
  }

  /** Adds an entry of your own, which no model sees, and gives its id. During a step it is added afterwards. */
  async append(customType: string, data?: unknown, ...none: []): Promise<{ id: string }> {
    checkNoOptions("append", none);
    checkName(customType, "customType");
    return { id: await write(this.#slot, { type: "custom", customType, data: toJson(data) }) };
  }

  /** Changes the model of this branch, from the next request on. */
  async setModel(model: Model, ...none: []): Promise<void> {
    checkNoOptions("setModel", none);
    checkModel(model);
    this.#slot.shared.models.choose(model, this.name);
    await write(this.#slot, { type: "model_change", model: refOf(model) });
  }

  /** Changes the thinking level of this branch, from the next request on. */
  async setThinkingLevel(thinkingLevel: ThinkingLevel): Promise<void> {
    checkChoice("The thinking level", thinkingLevel ?? null, THINKING_LEVELS);
    await write(this.#slot, { type: "thinking_level_change", thinkingLevel });
  }

  /** Offers the model only these of the harness's tools on this branch, or with null all of them. */
  async setActiveTools(names: readonly string[] | null): Promise<void> {
    check(names === null || Array.isArray(names), "setActiveTools takes a list of names, or null.");
    const { toolbox } = this.#slot.shared.profile;
    for (const name of names ?? []) check(toolbox.get(name), `The harness has no tool named ${JSON.stringify(name)}.`);
    await write(this.#slot, { type: "active_tools_change", activeTools: names && [...names] });
  }

  /** The lane as it is now. */
  async snapshot(): Promise<LaneSnapshot> {
    const snapshot = await this.#slot.inTurn((journal) => snapshotOf(this.#slot, journal));
    await this.#slot.shared.writer.commit();
    return snapshot;
  }

  /** A snapshot, after which `listener` gets every later event of this lane, with no gap and no overlap. */
  watch(listener: Listener): Promise<Watch> {
    return watch(this.#slot, listener);
  }

  /** Resolves when nothing is at work on the lane or its background calls. Suspended work may still be open. */
  async waitForIdle(): Promise<void> {
    await this.#slot.caughtUp();
    for (let [drive] = this.#slot.drives; drive; [drive] = this.#slot.drives) await drive.done.catch(() => {});
  }

  /** In manual drive, waits for the next action and leaves it parked. Undefined when none can follow. */
  peekAction(): Promise<Action | undefined> {
    return peekAction(this.#slot);
  }

  /** In manual drive, lets the next action happen. A `result` stands in for the model's reply or the tool's answer. */
  async executeAction(injection: Injection = {}): Promise<void> {
    return executeAction(this.#slot, checkFields("executeAction", injection, ["result"]));
  }

  /** In manual drive, executes every action until there is an outcome. */
  runToCompletion(): Promise<Outcome> {
    return runToCompletion(this.#slot);
  }

  async #enqueue(queue: QueueItem["queue"], input: Input, options: QueueOptions = {}): Promise<{ id: string }> {
    const { id, context } = checkFields(queue, options, ["id", "context"]);
    return enqueue(this.#slot, queue, toMessages(input), optionalName(id, "id"), optionalJson(context));
  }

  #answerer({ by, acceptedAt }: AnswerOptions) {
    check(acceptedAt === undefined || Number.isFinite(acceptedAt), "acceptedAt must be a time in Unix milliseconds.");
    return { by: optionalText(by, "by"), acceptedAt: acceptedAt ?? this.#slot.shared.options.now() };
  }
}

/** Checks a prompt and runs it. */
export function startRun<Output>(slot: LaneSlot, input: Input, options: PromptOptions<Output>, wasQueued = false) {
  checkFields("prompt", options, ["runId", "deferred", "outputSchema", "budget", "context"]);
  const run = {
    runId: optionalName(options.runId, "runId"),
    deferred: options.deferred,
    outputSchema: options.outputSchema && compileSchema(options.outputSchema, "outputSchema"),
    budget: checkBudget(options.budget),
    context: optionalJson(options.context),
    wasQueued,
  };
  return prompt(slot, toMessages(input), run) as Promise<Outcome<Output>>;
}

export function optionalName(value: unknown, what: string): string | undefined {
  if (value !== undefined) checkName(value, what);
  return value;
}
