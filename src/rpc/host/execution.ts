import { type Json, type StepContext, type ToolContext, ToolError } from "../../core/ports/index.js";
import { invalidArgument, rpcError } from "../errors.js";
import type { ParamsOf, ResultOf } from "../protocol/table.js";
import type { TOOL_METHODS } from "../protocol/tool-methods.js";

type Params<Name extends keyof typeof TOOL_METHODS> = ParamsOf<(typeof TOOL_METHODS)[Name]>;
type StepState = ResultOf<(typeof TOOL_METHODS)["tool/step"]>;

interface Resolvers<T> {
  resolve(value: T): void;
  reject(reason: unknown): void;
}

/** A step, or its recovery, that the host is working on. */
interface Turn {
  work: Resolvers<never>;
  /** The host's latest request about the step, whose response tells it what comes next. */
  step: { request: Resolvers<StepState> };
}

export const callStopped = () =>
  rpcError("call_stopped", "The call has stopped here. Do nothing more for it, and answer its tool/execute.");

/**
 * One start of a host's tool. The host runs each step between two requests of its own, so that the step can run where
 * the tool does, on its thread and in its transaction.
 */
export class Execution {
  readonly #turns = new Map<number, Turn>();
  #lastStepId = 0;
  #isOver = false;

  constructor(readonly ctx: ToolContext) {}

  step({ name, replay, recover }: Params<"tool/step">): Promise<StepState> {
    return this.#respond((request) => {
      const step = { request };
      const handOver = (status: "run" | "recover") => (context: StepContext) =>
        new Promise<never>((resolve, reject) => {
          if (this.#isOver || this.ctx.signal.aborted) throw new ToolError("The call stopped before this step began.");
          const stepId = ++this.#lastStepId;
          this.#turns.set(stepId, { work: { resolve, reject }, step });
          step.request.resolve({ status, stepId, idempotencyKey: context.idempotencyKey });
        });
      this.ctx.step(name, handOver("run"), { replay, recover: recover ? handOver("recover") : undefined }).then(
        (result: Json | undefined) => step.request.resolve({ status: "done", result }),
        (thrown) => step.request.reject(thrown),
      );
    });
  }

  /** Takes the host's report even if the call has been told to stop, since the effect may have happened. */
  finishStep({ stepId, result, error }: Params<"tool/stepResult">): Promise<StepState> {
    const turn = this.#turns.get(stepId);
    if (!turn) throw invalidArgument(`No step ${stepId} awaits its result.`);
    this.#turns.delete(stepId);
    if (error) turn.work.reject(error.data?.notRun === true ? new ToolError(error.message) : new Error(error.message));
    else turn.work.resolve(result as never);
    return this.#respond((request) => {
      turn.step.request = request;
    });
  }

  /** In the library, what a stopped tool awaits never settles. A host gets an error, so that its tool can unwind. */
  async untilStopped<T>(work: (ctx: ToolContext) => Promise<T>): Promise<T> {
    const { signal } = this.ctx;
    if (signal.aborted) throw callStopped();
    let stop = () => {};
    return new Promise<T>((resolve, reject) => {
      stop = () => reject(callStopped());
      signal.addEventListener("abort", stop);
      work(this.ctx).then(resolve, reject);
    }).finally(() => signal.removeEventListener("abort", stop));
  }

  #respond(start: (request: Resolvers<StepState>) => void): Promise<StepState> {
    return this.untilStopped(() => new Promise((resolve, reject) => start({ resolve, reject })));
  }

  /** The host has answered `tool/execute`. A step that it left unanswered may have had its effect. */
  end(): void {
    this.#isOver = true;
    for (const { work } of this.#turns.values()) work.reject(new Error("The tool ended without the step's result."));
  }
}
