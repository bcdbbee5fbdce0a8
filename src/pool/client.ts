import { randomUUID } from "node:crypto";
import type { QueueOptions } from "../core/lane/lane.js";
import { checkFields } from "../core/ports/check.js";
import { AgentHarnessError } from "../core/ports/index.js";
import type { Budget, Outcome } from "../core/session/records.js";
import { checkBudget } from "../core/setup/options.js";
import type { OperationStatus } from "../core/state/status.js";
import { checkName, checkNoOptions, type Input, toMessages } from "../core/values/input.js";
import { operationOf } from "./deliver.js";
import { PoolConnection } from "./pool-connection.js";
import { openBackend } from "./postgres/backend.js";
import { digestOf, hashOf } from "./postgres/inbox.js";
import type { Request, RunOptions } from "./request.js";
import { waitFor } from "./wait.js";

/** A client of a pool of workers. */
export interface Pool {
  /** A lane of a session. Both are created by the first request that reaches them. */
  lane(session: string, name?: string): PoolLane;
  /** Finishes the sends under way, and rejects the waits. The runs go on. */
  close(): Promise<void>;
}

/** How to run a prompt on a worker. */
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

/** Connects to the pool of a store, `postgres://…`. Requests can be sent while no worker is running. */
export async function connectPool(store: string, ...none: []): Promise<Pool> {
  checkNoOptions("connectPool", none);
  const connection = new PoolConnection(await openBackend(store));
  return {
    lane(session, name = "main", ...none: []) {
      checkNoOptions("lane", none);
      return new PoolLane(connection, session, name);
    },
    async close(...none: []) {
      checkNoOptions("close", none);
      await connection.close();
    },
  };
}

/** A lane, from any machine. A call that resolves has been stored, and takes effect once. */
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

  /** Sends a prompt, which runs when those sent before it have ended. */
  async submit(input: Input, options: SubmitOptions = {}): Promise<PoolRun> {
    checkFields("submit", options, ["runId", "deferred", "outputSchema", "budget"]);
    const { runId = randomUUID(), deferred, outputSchema, budget } = options;
    checkName(runId, "runId");
    if (outputSchema !== undefined && outputSchema?.constructor !== Object) {
      throw invalid("outputSchema must be plain JSON Schema, to reach a worker. With zod, use z.toJSONSchema.");
    }
    const stored = { deferred, outputSchema, budget: checkBudget(budget) };
    const request: Request = { lane: this.name, kind: "prompt", runId, messages: toMessages(input), options: stored };
    await this.#inTurn(() => this.#send(request));
    return this.#run(runId, digestOf(request));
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
    return this.#answer(callId, true);
  }

  /** Tells the model that a pending call may not run. */
  async deny(callId: string, reason?: string, ...none: []): Promise<PoolRun> {
    checkNoOptions("deny", none);
    if (reason !== undefined && typeof reason !== "string") throw invalid("reason must be a string.");
    return this.#answer(callId, false, reason);
  }

  /** Has a worker go on with the open operation. `budget` sets new totals for it. */
  async resume(options: { budget?: Budget } = {}): Promise<PoolRun> {
    const budget = checkBudget(checkFields("resume", options, ["budget"]).budget);
    return this.#inTurn(async () => {
      const runId = (await this.#open())?.runId;
      if (!runId) throw this.#refusal("lane_idle", "has nothing to resume.");
      await this.#send({ lane: this.name, kind: "resume", runId, id: randomUUID(), budget });
      return this.#run(runId);
    });
  }

  /** Ends a run, whether it is open or still waits for its turn: by default the `current` one, if there is one. */
  async abort(options: { runId?: string } = {}): Promise<PoolRun | undefined> {
    checkFields("abort", options, ["runId"]);
    if (options.runId !== undefined) checkName(options.runId, "runId");
    return this.#inTurn(async () => {
      const runId = options.runId ?? (await this.#current());
      if (runId === undefined) return undefined;
      if (options.runId !== undefined && !(await this.#has(runId))) {
        throw this.#refusal("invalid_argument", `has no run ${JSON.stringify(runId)}.`);
      }
      await this.#send({ lane: this.name, kind: "abort", runId });
      return this.#run(runId);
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

  #run(runId: string, digest?: string): PoolRun {
    const target = { session: this.session, lane: this.name, runId, digest };
    const wait: PoolRun["wait"] = async (options = {}) =>
      waitFor(this.#connection, target, checkFields("wait", options, ["signal"]).signal);
    return { runId, wait };
  }

  async #enqueue(kind: "steer" | "followUp", input: Input, options: QueueOptions = {}) {
    const { id = randomUUID() } = checkFields(kind, options, ["id"]);
    checkName(id, "id");
    const request = { lane: this.name, kind, id, messages: toMessages(input) };
    await this.#inTurn(() => this.#send(request));
    return { id };
  }

  async #answer(callId: string, approved: boolean, reason?: string): Promise<PoolRun> {
    checkName(callId, "callId");
    return this.#inTurn(async () => {
      const open = await this.#open();
      // A run that is at work lists nothing as pending, though it may be about to ask again.
      if (!open || (open.reason && !open.pending?.some((call) => call.callId === callId))) {
        throw this.#refusal("approval_not_pending", `has no call ${JSON.stringify(callId)} that waits for an answer.`);
      }
      await this.#send({ lane: this.name, kind: "answer", runId: open.runId, callId, approved, reason });
      return this.#run(open.runId);
    });
  }

  async #open(): Promise<OperationStatus | undefined> {
    const open = await this.#connection.read(this.session, (session) => operationOf(session, this.name));
    if (open?.parentLane === undefined) return open;
    throw this.#refusal("invalid_argument", `is a subagent's. Send this to ${JSON.stringify(open.parentLane)}.`);
  }

  /** The inbox is read before the log, as a prompt passes from the one to the other. */
  async #current(): Promise<string | undefined> {
    const requests = await this.#connection.backend.inbox.waiting(this.session);
    const open = await this.#open();
    if (open) return open.runId;
    for (const { request } of requests) {
      if (request.kind !== "prompt" || request.lane !== this.name) continue;
      const ended = await this.#connection.read(this.session, (session) =>
        session.getOutcome(request.runId, this.name),
      );
      if (!ended) return request.runId;
    }
    return undefined;
  }

  /** Looks in the order that a run passes through: the inbox, the open operation, the outcomes. */
  async #has(runId: string): Promise<boolean> {
    const traces = await this.#connection.backend.inbox.traces([hashOf(this.session, this.name, runId)]);
    if (traces.length > 0 || (await this.#open())?.runId === runId) return true;
    return Boolean(await this.#connection.read(this.session, (session) => session.getOutcome(runId, this.name)));
  }

  #inTurn<T>(call: () => Promise<T>): Promise<T> {
    return this.#connection.inTurn(this.session, call);
  }

  #send(request: Request): Promise<void> {
    return this.#connection.send(this.session, request);
  }

  #refusal(code: AgentHarnessError["code"], problem: string): AgentHarnessError {
    return new AgentHarnessError(code, `Lane ${JSON.stringify(this.name)} ${problem}`);
  }
}

const invalid = (message: string) => new AgentHarnessError("invalid_argument", message);
