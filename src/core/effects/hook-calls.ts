import type { HookDispatch, Verdict } from "../hooks/dispatch.js";
import type { HookName, HookTypes } from "../hooks/types.js";
import { AgentHarnessError, type Message, messageOf } from "../ports/index.js";
import type { Journal } from "../state/journal.js";
import { contextOf } from "../state/state.js";
import type { Effects, OnInterrupt } from "./effects.js";
import { GaveUp } from "./interruptions.js";

/** Runs the application's hooks for one operation, each as an effect. */
export class HookCalls {
  /** The history that each hook gave last. */
  readonly #histories: Partial<Record<HookName, readonly Message[]>> = {};

  constructor(
    private readonly hooks: HookDispatch,
    private readonly journal: Journal,
    private readonly effects: Effects,
  ) {}

  has(name: HookName): boolean {
    return this.hooks.has(name);
  }

  /** Runs a hook, if anyone has added it. A failure is reported, and left in the verdict for the caller to act on. */
  async run<Name extends HookName>(
    name: Name,
    data: HookTypes[Name]["event"],
    onInterrupt: OnInterrupt = "abandon",
  ): Promise<Verdict<Name>> {
    const { lane, op } = this.journal;
    const event = { lane, runId: op.runId, context: contextOf(op), ...data };
    if (!this.has(name)) return { event, result: {} };
    const run = () => this.hooks.run(name, event, this.#histories[name]);
    const verdict = await this.effects.perform({ type: "hook", lane, name }, onInterrupt, run);
    this.#histories[name] = (verdict.result as { messages?: Message[] }).messages;
    if (verdict.error) this.journal.emit({ type: "handler_error", handler: name, message: verdict.error });
    return verdict;
  }

  /** Runs a hook whose failure fails the operation. */
  async runOrFail<Name extends HookName>(name: Name, data: HookTypes[Name]["event"]): Promise<Verdict<Name>> {
    const verdict = await this.run(name, data);
    if (verdict.error) throw new GaveUp(new AgentHarnessError("hook_failed", verdict.error));
    return verdict;
  }

  /** Calls a function from the harness's options. Its failure fails the operation. */
  callOption<T>(name: string, call: () => T | Promise<T>): Promise<T> {
    return this.effects.perform({ type: "hook", lane: this.journal.lane, name }, "abandon", async () => {
      try {
        return await call();
      } catch (cause) {
        throw new GaveUp(new AgentHarnessError("hook_failed", `${name} failed: ${messageOf(cause)}`, { cause }));
      }
    });
  }
}
