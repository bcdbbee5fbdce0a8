import type { QueueOptions } from "../core/lane/lane.js";
import { type SettleAnswer, toSettlement } from "../core/lane/settle.js";
import { check, checkFields } from "../core/ports/check.js";
import { AgentHarnessError, SessionError } from "../core/ports/index.js";
import type { Budget, Outcome } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import { checkBudget } from "../core/setup/options.js";
import type { OperationStatus } from "../core/state/status.js";
import { checkName, checkNoOptions, type Input, toMessages } from "../core/values/input.js";
import { toJson } from "../core/values/json.js";
import type { PoolConnection } from "./pool-connection.js";
import { laneStatus, waitingRequests } from "./reading.js";
import { type Control, isStart, type Request, type RunOptions, type Start } from "./request.js";
import { RequestQueue } from "./request-queue.js";
import { RunListener, standing, waitFor } from "./wait.js";

const MAX_REQUEST_BYTES = 64 * 2 ** 20;
/** How long a prompt's listener is kept for a `wait` that has yet to be called. */
const LISTENER_KEPT_MS = 2000;

/** How to run a prompt in a pool. */
export interface SubmitOptions extends RunOptions {
  /** Makes the call safe to repeat, as after an error that leaves it unclear whether the prompt was stored. */
  runId?: string;
}

/** A run that a stored request is about. */
export interface PoolRun {
  runId: string;
  /** Resolves when the run has ended, or is suspended for an approval or its budget. `signal` ends only the wait. */
  wait(options?: { signal?: AbortSignal }): Promise<Outcome>;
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
  async submit(input: Input, options: SubmitOptions = {}): Promise<PoolRun> {
    checkFields("submit", options, ["runId", "deferred", "outputSchema", "budget"]);
    const { runId = crypto.randomUUID(), deferred, outputSchema, budget } = options;
    checkName(runId, "runId");
    check(
      outputSchema === undefined || outputSchema?.constructor === Object,
      "outputSchema must be plain JSON Schema, so that it can be stored. With zod, use z.toJSONSchema.",
    );
    const stored = { deferred, outputSchema, budget: checkBudget(budget) };
    const request = { kind: "prompt", runId, messages: toMessages(input), options: stored } as const;
    return this.#inTurn(() => (options.runId === undefined ? this.#sendNew(request) : this.#sendAbout(request, true)));
  }

  /** Replaces the older part of the context with a summary, when the prompts sent before have ended. */
  async compact(options: { instructions?: string } = {}): Promise<PoolRun> {
    const instructions = optionalText(checkFields("compact", options, ["instructions"]).instructions, "instructions");
    return this.#inTurn(() => this.#sendAbout({ kind: "compact", runId: crypto.randomUUID(), instructions }));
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
      return this.#sendAbout({ kind: "navigate", runId: crypto.randomUUID(), targetId, summarize, instructions });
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

  /** Lets a pending call run. */
  async approve(callId: string, ...none: []): Promise<PoolRun> {
    checkNoOptions("approve", none);
    return this.#answer(callId, { approved: true });
  }

  /** Tells the model that a pending call may not run. */
  async deny(callId: string, reason?: string, ...none: []): Promise<PoolRun> {
    checkNoOptions("deny", none);
    return this.#answer(callId, { approved: false, reason: optionalText(reason, "reason") });
  }

  /** Says what became of an uncertain call, of any lane. A run that waited only to repeat it goes on. */
  async settle(callId: string, answer: SettleAnswer, options: { by?: string } = {}): Promise<void> {
    checkName(callId, "callId");
    const by = optionalText(checkFields("settle", options, ["by"]).by, "by");
    toSettlement(answer, by);
    const request = this.#request({ kind: "settle", callId, answer: toJson(answer) as SettleAnswer, by });
    await this.#inTurn(async () => {
      const found = await this.#read(async (session) => {
        if (await (await RequestQueue.of(session)).knows(request)) return "settled";
        return (await session.uncertainCalls()).find((call) => call.callId === callId);
      });
      if (!found) throw this.#refusal("call_not_uncertain", `has no uncertain call ${JSON.stringify(callId)}.`);
      if (found !== "settled") await this.#send(request, false);
    });
  }

  /** Goes on with the open operation. `budget` sets new totals for it. */
  async resume(options: { budget?: Budget } = {}): Promise<PoolRun> {
    const budget = checkBudget(checkFields("resume", options, ["budget"]).budget);
    return this.#inTurn(async () => {
      const runId = (await this.#read((session) => this.#operation(session)))?.runId;
      if (!runId) throw this.#refusal("lane_idle", "has nothing to resume.");
      return this.#sendAbout({ kind: "resume", runId, id: crypto.randomUUID(), budget });
    });
  }

  /** Ends a run, whether it is open or still waits for its turn: by default the `current` one, if there is one. */
  async abort(options: { runId?: string } = {}): Promise<PoolRun | undefined> {
    const named = checkFields("abort", options, ["runId"]).runId;
    if (named !== undefined) checkName(named, "runId");
    return this.#inTurn(async () => {
      const runId = named ?? (await this.#current());
      if (runId === undefined) return undefined;
      const { mailbox } = this.#connection.backend;
      if (named !== undefined && !(await this.#read((session) => standing(session, this.#target(named), mailbox)))) {
        throw this.#refusal("invalid_argument", `has no run ${JSON.stringify(runId)}.`);
      }
      return this.#sendAbout({ kind: "abort", runId });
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

  #target(runId: string) {
    return { session: this.session, lane: this.name, runId };
  }

  #run(runId: string, sent?: Request<Start | Control>, takeListener?: () => RunListener | undefined): PoolRun {
    const wait: PoolRun["wait"] = async (options = {}) => {
      const { signal } = checkFields("wait", options, ["signal"]);
      check(signal === undefined || signal instanceof AbortSignal, "signal must be an AbortSignal.");
      return waitFor(this.#connection, { ...this.#target(runId), sent }, signal, takeListener?.());
    };
    return { runId, wait };
  }

  async #enqueue(kind: "steer" | "followUp", input: Input, options: QueueOptions = {}) {
    const { id = crypto.randomUUID() } = checkFields(kind, options, ["id"]);
    checkName(id, "id");
    const request = this.#request({ kind, id, messages: toMessages(input) });
    await this.#inTurn(() => this.#send(request, options.id !== undefined));
    return { id };
  }

  async #answer(callId: string, verdict: { approved: boolean; reason?: string }): Promise<PoolRun> {
    checkName(callId, "callId");
    return this.#inTurn(async () => {
      const open = await this.#read((session) => this.#operation(session));
      // A run that is at work lists nothing as pending, though one of its calls may have asked already.
      if (!open || (open.reason && !open.pending?.some((call) => call.callId === callId))) {
        throw this.#refusal("approval_not_pending", `has no call ${JSON.stringify(callId)} that waits for an answer.`);
      }
      return this.#sendAbout({ kind: "answer", runId: open.runId, callId, ...verdict }, true);
    });
  }

  async #operation(session: Session): Promise<OperationStatus | undefined> {
    const operation = (await laneStatus(session, this.name))?.operation;
    if (operation?.parentLane === undefined) return operation;
    throw this.#refusal("invalid_argument", `is a subagent's. Send this to ${JSON.stringify(operation.parentLane)}.`);
  }

  #current(): Promise<string | undefined> {
    return this.#read(async (session) => {
      const requests = await waitingRequests(session, this.#connection.backend.mailbox);
      const next = requests.find((request) => request.lane === this.name && isStart(request));
      return ((await this.#operation(session)) ?? next)?.runId;
    });
  }

  #request<Kind extends Start | Control>(content: Kind): Request<Kind> {
    const request = { ...content, lane: this.name, sentAt: Date.now() };
    const isSmall = Buffer.byteLength(JSON.stringify(request)) <= MAX_REQUEST_BYTES;
    check(isSmall, "The input is over 64 MiB. Send less, or let a tool fetch it.");
    return request;
  }

  async #sendAbout(content: (Start | Control) & { runId: string }, mayBeKnown = false): Promise<PoolRun> {
    const request = this.#request(content);
    await this.#send(request, mayBeKnown);
    return this.#run(content.runId, request);
  }

  /** Listens before it sends, so that a `wait` which follows need not read the log. */
  async #sendNew(content: Start): Promise<PoolRun> {
    const sent = this.#request(content);
    let listener: RunListener | undefined = await RunListener.start(this.#connection, {
      ...this.#target(sent.runId),
      sent,
    });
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

  /** A mailbox knows only its own letters, so for an id of the caller's the log is asked first. */
  async #send(request: Request, mayBeKnown: boolean): Promise<void> {
    const { backend } = this.#connection;
    if (mayBeKnown && backend.mailbox)
      await this.#read(async (session) => (await RequestQueue.of(session)).knows(request));
    await backend.send(this.session, request);
  }

  #read<T>(look: (session: Session) => Promise<T>): Promise<T | undefined> {
    return this.#connection.read(this.session, look);
  }

  #inTurn<T>(call: () => Promise<T>): Promise<T> {
    return this.#connection.inTurn(this.session, call);
  }

  #refusal(code: AgentHarnessError["code"], problem: string): AgentHarnessError {
    return new AgentHarnessError(code, `Lane ${JSON.stringify(this.name)} ${problem}`);
  }
}

function optionalText(value: unknown, what: string): string | undefined {
  check(value === undefined || typeof value === "string", `${what} must be a string.`);
  return value;
}
