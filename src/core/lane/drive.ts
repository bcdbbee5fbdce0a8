import type { Verdict } from "../../hooks/dispatch.js";
import type { HookName, HookTypes } from "../../hooks/types.js";
import { refOf } from "../models.js";
import type { LaneOptions } from "../options.js";
import {
  AgentHarnessError,
  type Model,
  type ModelRef,
  messageOf,
  type ThinkingLevel,
  type Usage,
} from "../ports/index.js";
import type { Runtime } from "../runtime.js";
import type { CompiledSchema } from "../schema.js";
import type { Outcome, StepKind } from "../session/records.js";
import type { Toolbox } from "../toolbox.js";
import { Effects, type Patience } from "./effects.js";
import type { Gate } from "./gate.js";
import { GaveUp } from "./interruptions.js";
import type { Journal } from "./journal.js";
import type { Operation } from "./state.js";

/** What a lane works with, unless its branch says otherwise: the harness's own, or a subagent's. */
export interface Profile {
  model: Model;
  toolbox: Toolbox;
  systemPrompt: NonNullable<LaneOptions["systemPrompt"]>;
  skillList: string;
  thinkingLevel: ThinkingLevel | undefined;
}

/** What cannot be stored, and so comes with the call that starts or resumes an operation. */
export interface DriveOptions {
  outputSchema?: CompiledSchema;
  child?: { parent: Drive; profile: Profile };
}

/** One process's work on an open operation, from its start or resumption to its outcome or suspension. */
export class Drive {
  readonly op: Operation;
  readonly profile: Profile;
  readonly parent: Drive | undefined;
  readonly effects: Effects;
  readonly outputSchema: CompiledSchema | undefined;
  done!: Promise<Outcome>;
  /** Whether the outcome has been written, if not yet stored. */
  ended = false;
  /** Whether a call, here or below, got an answer that this drive may not have seen. */
  hasNewAnswer = false;
  /** The text so far of the reply in flight. */
  streaming = "";
  /** The last turns that `turn_start` announced and that `shouldStopAfterTurn` saw. */
  announcedTurn = 0;
  judgedTurn = 0;

  constructor(
    readonly runtime: Runtime,
    readonly journal: Journal,
    readonly gate: Gate,
    { outputSchema, child }: DriveOptions,
  ) {
    this.op = journal.state.operation as Operation;
    this.profile = child?.profile ?? runtime.profile;
    this.parent = child?.parent;
    this.outputSchema = outputSchema;
    this.effects = new Effects(runtime, journal.lane, this.op, gate);
  }

  /** The lane's model as of now. */
  get model(): Model {
    const ref = this.journal.context.settings.model;
    return ref ? this.runtime.models.resolve(ref, this.journal.lane) : this.profile.model;
  }

  /** Runs a hook, if anyone has added it. A failure is reported, and left in the verdict for the caller to weigh. */
  async hook<Name extends HookName>(
    name: Name,
    data: HookTypes[Name]["event"],
    patience: Patience = "drop",
  ): Promise<Verdict<Name>> {
    const { lane } = this.journal;
    const event = { lane, runId: this.op.runId, ...data };
    if (!this.runtime.hooks.has(name)) return { event, result: {} };
    const run = () => this.runtime.hooks.run(name, event);
    const verdict = await this.effects.cross({ type: "hook", lane, name }, patience, run);
    if (verdict.error) this.journal.emit({ type: "handler_error", handler: name, message: verdict.error });
    return verdict;
  }

  /** Runs a hook that the operation must not go on without. */
  async guard<Name extends HookName>(name: Name, data: HookTypes[Name]["event"]): Promise<Verdict<Name>> {
    const verdict = await this.hook(name, data);
    if (verdict.error) throw new GaveUp(new AgentHarnessError("hook_failed", verdict.error));
    return verdict;
  }

  /** Calls a function from the options, which the operation must not go on without. */
  consult<T>(name: string, call: () => T | Promise<T>): Promise<T> {
    return this.effects.cross({ type: "hook", lane: this.journal.lane, name }, "drop", async () => {
      try {
        return await call();
      } catch (cause) {
        throw new GaveUp(new AgentHarnessError("hook_failed", `${name} failed: ${messageOf(cause)}`, { cause }));
      }
    });
  }

  /** Announces what an attempt consumed, and charges it to every run above this one. */
  spend(step: StepKind, model: ModelRef, usage: Usage | undefined, replies: number): void {
    // A request for a summary spends a turn of the budget too.
    const turns = step === "assistant" ? replies : 1;
    if (usage) this.journal.emit({ type: "usage", step, model: refOf(model), usage });
    for (let child: Drive = this; child.parent && (usage || turns); child = child.parent) {
      child.parent.journal.record({ type: "child_usage", callId: child.op.runId, turns, usage });
    }
  }
}
