import { editedArgs } from "../core/lane/answer.js";
import { optionalName, type QueueOptions } from "../core/lane/lane.js";
import { type SettleAnswer, type SettleOptions, toSettlement } from "../core/lane/settle.js";
import { refusal } from "../core/lane/slot.js";
import { withParsedOutput } from "../core/loop/output.js";
import { check, checkFields } from "../core/ports/check.js";
import { type JsonObject, type Schema, SessionError } from "../core/ports/index.js";
import { idSource } from "../core/session/log.js";
import type { Budget, Outcome } from "../core/session/records.js";
import { checkBudget } from "../core/setup/options.js";
import { isAtBudget } from "../core/state/wait.js";
import { checkName, checkNoOptions, type Input, optionalJson, optionalText, toMessages } from "../core/values/input.js";
import { toJson } from "../core/values/json.js";
import {
  checkSettle,
  checkSignal,
  currentRun,
  findOperationAwaiting,
  hasBeenSent,
  openOperations,
} from "./addressing.js";
import { compileStorable } from "./output-schema.js";
import type { Look, PoolConnection } from "./pool-connection.js";
import type { Control, Request, RunOptions, Start } from "./request.js";
import { RequestQueue } from "./request-queue.js";
import { findRun, RunListener, type Target, waitFor } from "./wait.js";

const MAX_REQUEST_BYTES = 64 * 2 ** 20;
/** How long a prompt's listener is kept for a `wait` that has yet to be called. */
const LISTENER_KEPT_MS = 2000;

const newId = idSource();

/** How to run a prompt in a pool. */
export interface SubmitOptions<Output = unknown> extends Omit<RunOptions, "outputSchema"> {
  /** Asks for an answer in JSON that fits this schema, which becomes `outcome.output`. It can have no refinement. */
  outputSchema?: Schema<Output>;
  /** Makes the call safe to repeat, as after an error that leaves it unclear whether the prompt was stored. */
  runId?: string;
  /** When to start, as a date or in Unix milliseconds. Until then it holds up no other prompt. */
  at?: Date | number;
}

/** A run that a stored request is about. */
export interface PoolRun<Output = unknown> {
  runId: string;
  /** Resolves when the run has ended, or needs an approval, a signal or a higher budget. `signal` ends only the wait. */
  wait(options?: { signal?: AbortSignal }): Promise<Outcome<Output>>;
}

/** A lane of a pool's session. A call that resolves has been stored, and takes effect once. */
export class PoolLane {
  readonly #connection: PoolConnection;

  /** Lanes come from the pool. */
  constructor(
    connection: PoolConnection,
    readonly session: string,
    readonly name: string,
  ) {
    this.#connection = connection;
    checkName(session, "A session's id");
    checkName(name, "A lane's name");
  }

  /** Sends a prompt, which runs when those sent before it have ended. It creates the session and the lane if need be. */
  async submit<Output = unknown>(input: Input, options: SubmitOptions<Output> = {}): Promise<PoolRun<Output>> {
    checkFields("submit", options, ["runId", "deferred", "outputSchema", "budget", "context", "at"]);
    const { runId = newId(), deferred, budget } = options;
    checkName(runId, "runId");
    const schema = options.outputSchema === undefined ? undefined : compileStorable(options.outputSchema);
    const stored = {
      deferred,
      outputSchema: schema?.json,
      budget: checkBudget(budget),
      context: optionalJson(options.context),
    };
    const at = timeOf(options.at);
    const request = { kind: "prompt", runId, messages: toMessages(input), options: stored, at } as const;
    const { wait } = await this.#inTurn(() =>
      options.runId === undefined ? this.#sendNew(request) : this.#sendAbout(request, true),
    );
    return { runId, wait: async (how) => (await withParsedOutput(await wait(how), schema)) as Outcome<Output> };
  }

  /** Replaces the older part of the context with a summary, when the prompts sent before have ended. */
  async compact(options: { instructions?: string } = {}): Promise<PoolRun> {
    const instructions = optionalText(checkFields("compact", options, ["instructions"]).instructions, "instructions");
    return this.#inTurn(() => this.#sendAbout({ kind: "compact", runId: newId(), instructions }));
  }

  /** Moves the lane to any entry, or with null to an empty conversation, when the prompts sent before have ended. */
  async navigateTree(targetId: string | null, options: { summarize?: boolean; instructions?: string } = {}) {
    const { summarize } = checkFields("navigateTree", options, ["summarize", "instructions"]);
    const instructions = optionalText(options.instructions, "instructions");
    if (targetId !== null) checkName(targetId, "The entry's id");
    return this.#inTurn(async () => {
      if (targetId !== null && !(await this.#read((session) => session.getEntry(targetId)))) {
        throw new SessionError("entry_not_found", `The session has no entry ${JSON.stringify(targetId)}.`);
      }
      return this.#sendAbout({ kind: "navigate", runId: newId(), targetId, summarize, instructions });
    });
  }

  /** Gives the open run input that it reads before its next request. If there is none by then, the next run does. */
  steer(input: Input, options?: QueueOptions): Promise<{ id: string }> {
    return this.#enqueue("steer", input, options);
  }

  /** Gives the open run input that it reads when it would otherwise end. If there is none by then, the next run does. */
  followUp(input: Input, options?: QueueOptions): Promise<{ id: string }> {
    return this.#enqueue("followUp", input, options);
  }

  /** Lets a pending call run, with the arguments that were shown or else with `args`. If those do not fit, `wait` says so. */
  async approve(callId: string, options: { args?: JsonObject; by?: string } = {}): Promise<PoolRun> {
    const { args, by } = checkFields("approve", options, ["args", "by"]);
    return this.#answer(callId, { approved: true, args: editedArgs(args), by: optionalText(by, "by") });
  }

  /** Tells the model that a pending call may not run. */
  async deny(callId: string, reason?: string, options: { by?: string } = {}): Promise<PoolRun> {
    const by = optionalText(checkFields("deny", options, ["by"]).by, "by");
    return this.#answer(callId, { approved: false, reason: optionalText(reason, "reason"), by });
  }

  /** Says what became of an uncertain call, of any lane. A run that waited only to repeat it goes on. */
  async settle(callId: string, answer: SettleAnswer, options: SettleOptions = {}): Promise<void> {
    checkName(callId, "callId");
    const by = optionalText(checkFields("settle", options, ["by", "step"]).by, "by");
    const step = optionalText(options.step, "step");
    toSettlement(answer, by);
    const request = this.#request({ kind: "settle", callId, answer: toJson(answer) as SettleAnswer, by, step });
    await this.#sendChecked(request, (session) => checkSettle(session, request));
  }

  /** Gives a value to the oldest `waitFor` of this name, or keeps it for the next. With `id` it is safe to repeat. */
  async signal(
    name: string,
    value?: unknown,
    options: { id?: string; callId?: string; by?: string } = {},
  ): Promise<void> {
    const { id = newId(), callId } = checkFields("signal", options, ["id", "callId", "by"]);
    checkName(name, "A signal's name");
    checkName(id, "id");
    const signal = { id, name, value: toJson(value), callId: optionalName(callId, "callId") };
    const request = this.#request({ kind: "signal", ...signal, by: optionalText(options.by, "by") });
    await this.#sendChecked(request, (session, mailbox) => checkSignal(session, request, mailbox));
  }

  /** Goes on with the open operation. `budget` sets new totals for it. */
  async resume(options: { budget?: Budget } = {}): Promise<PoolRun> {
    const budget = checkBudget(checkFields("resume", options, ["budget"]).budget);
    return this.#inTurn(async () => {
      const open = (await this.#read((session) => openOperations(session, this.name))) ?? [];
      const { lane, op } = open.find(({ op }) => isAtBudget(op)) ?? open[0] ?? {};
      if (!op) throw refusal(this.name, "lane_idle", "has nothing to resume.");
      return this.#sendAbout({ kind: "resume", lane, runId: op.runId, id: newId(), budget });
    });
  }

  /** Ends a run, whether it is open or still waits for its turn: by default the `current` one, if there is one. */
  async abort(options: { runId?: string } = {}): Promise<PoolRun | undefined> {
    const named = optionalName(checkFields("abort", options, ["runId"]).runId, "runId");
    return this.#inTurn(async () => {
      if (named && !(await this.#read((session, mailbox) => findRun(session, this.#target(named), mailbox)))) {
        throw refusal(this.name, "invalid_argument", `has no run ${JSON.stringify(named)}.`);
      }
      const runId = named ?? (await this.#current());
      if (runId !== undefined) return this.#sendAbout({ kind: "abort", runId });
      const background = (await this.#read((session) => openOperations(session, this.name))) ?? [];
      return (
        await Promise.all(background.map(({ lane, op }) => this.#sendAbout({ kind: "abort", lane, runId: op.runId })))
      )[0];
    });
  }

  /** The open run or, without one, the prompt that is next. */
  async current(...none: []): Promise<PoolRun | undefined> {
    checkNoOptions("current", none);
    const runId = await this.#inTurn(() => this.#current());
    return runId === undefined ? undefined : this.#run(runId);
  }

  /** A run by its id, to wait for it from another process. */
  run(runId: string, ...none: []): PoolRun {
    checkNoOptions("run", none);
    checkName(runId, "runId");
    return this.#run(runId);
  }

  #target(runId: string, sent?: Request<Start | Control>): Target {
    return { session: this.session, lane: sent?.lane ?? this.name, runId, sent };
  }

  #run(runId: string, sent?: Request<Start | Control>, takeListener?: () => RunListener | undefined): PoolRun {
    const wait: PoolRun["wait"] = async (options = {}) => {
      const { signal } = checkFields("wait", options, ["signal"]);
      check(signal === undefined || signal instanceof AbortSignal, "signal must be an AbortSignal.");
      return waitFor(this.#connection, this.#target(runId, sent), signal, takeListener?.());
    };
    return { runId, wait };
  }

  async #enqueue(kind: "steer" | "followUp", input: Input, options: QueueOptions = {}) {
    const { id = newId() } = checkFields(kind, options, ["id", "context"]);
    checkName(id, "id");
    const request = this.#request({ kind, id, messages: toMessages(input), context: optionalJson(options.context) });
    await this.#inTurn(() => this.#send(request, options.id !== undefined));
    return { id };
  }

  async #answer(callId: string, verdict: { approved: boolean; reason?: string; args?: JsonObject; by?: string }) {
    checkName(callId, "callId");
    return this.#inTurn(async () => {
      const operation = await this.#read((session) => findOperationAwaiting(session, this.name, callId));
      if (operation) return this.#sendAbout({ kind: "answer", ...operation, callId, ...verdict }, true);
      throw refusal(
        this.name,
        "approval_not_pending",
        `has no call ${JSON.stringify(callId)} that waits for an answer.`,
      );
    });
  }

  #current(): Promise<string | undefined> {
    return this.#read((session, mailbox) => currentRun(session, this.name, mailbox));
  }

  #request<Kind extends Start | Control>(content: Kind & { lane?: string }): Request<Kind> {
    const request = { ...content, lane: content.lane ?? this.name, sentAt: this.#connection.backend.clock.now() };
    const isSmall = Buffer.byteLength(JSON.stringify(request)) <= MAX_REQUEST_BYTES;
    check(isSmall, "The input is over 64 MiB. Send less, or let a tool fetch it.");
    return request;
  }

  async #sendAbout(
    content: (Start | Control) & { runId: string; lane?: string },
    mayBeKnown = false,
  ): Promise<PoolRun> {
    const request = this.#request(content);
    await this.#send(request, mayBeKnown);
    return this.#run(content.runId, request);
  }

  /** Listens before it sends, so that a `wait` which follows need not read the log. */
  async #sendNew(content: Start): Promise<PoolRun> {
    const sent = this.#request(content);
    let listener: RunListener | undefined = new RunListener(this.#connection, this.#target(sent.runId, sent));
    const take = () => {
      const taken = listener;
      listener = undefined;
      clearTimeout(timer);
      return taken;
    };
    const timer = setTimeout(() => take()?.stop(), LISTENER_KEPT_MS).unref();
    await this.#send(sent, false);
    return this.#run(sent.runId, sent, take);
  }

  /** Sends a request that has no run to report a refusal through. So unless it is a repeat, `validate` must refuse it now. */
  #sendChecked(request: Request, validate: Look<void>): Promise<void> {
    return this.#inTurn(async () => {
      await this.#read(
        async (session, mailbox) => (await hasBeenSent(session, request, mailbox)) || validate(session, mailbox),
      );
      await this.#send(request, false);
    });
  }

  /** A mailbox knows only its own rows, so for an id of the caller's the log is asked first. */
  async #send(request: Request, mayBeKnown: boolean): Promise<void> {
    const { backend } = this.#connection;
    if (mayBeKnown && backend.mailbox) await this.#read((session) => RequestQueue.knows(session, request));
    await backend.send(this.session, request);
  }

  #read<T>(look: Look<T>): Promise<T | undefined> {
    return this.#connection.read(this.session, look);
  }

  #inTurn<T>(call: () => Promise<T>): Promise<T> {
    return this.#connection.inTurn(this.session, call);
  }
}

function timeOf(at: Date | number | undefined): number | undefined {
  if (at === undefined) return undefined;
  const time = at instanceof Date ? at.getTime() : at;
  // A smaller number is a delay or a time in seconds, and would start the run at once.
  const isSound = typeof time === "number" && time >= 1e11 && time <= 8.64e15;
  check(isSound, "at must be a Date, or a time in Unix milliseconds such as Date.now() + 60_000.");
  return Math.ceil(time);
}
