import { Effects, type EffectsHost } from "../effects/effects.js";
import { Gate } from "../effects/gate.js";
import { HookCalls } from "../effects/hook-calls.js";
import { acknowledge } from "../effects/sync.js";
import type { HookDispatch } from "../hooks/dispatch.js";
import { Meter } from "../loop/model/budget.js";
import { operate } from "../loop/operate.js";
import type { LoopScope } from "../loop/run.js";
import type { Children } from "../loop/tools/scope.js";
import { AgentHarnessError, type Json } from "../ports/index.js";
import type { EventBus } from "../session/events.js";
import type { Log } from "../session/log.js";
import type { Budget, ErrorInfo, Intent, Outcome } from "../session/records.js";
import type { Models } from "../setup/models.js";
import type { ResolvedOptions } from "../setup/options.js";
import type { Profile } from "../setup/toolbox.js";
import { recoverLane } from "../state/checkpoint.js";
import type { Claims } from "../state/claims.js";
import { Context } from "../state/context.js";
import { Journal } from "../state/journal.js";
import type { LaneState, Operation } from "../state/state.js";
import { ownerLaneOf, parentLaneOf } from "../state/status.js";
import type { CompiledSchema } from "../values/schema.js";

/** What the lanes of one harness share. */
export interface Shared extends EffectsHost {
  log: Log;
  events: EventBus;
  claims: Claims;
  hooks: HookDispatch;
  models: Models;
  options: ResolvedOptions;
  profile: Profile;
  lanes: {
    find(name: string): LaneSlot | undefined;
    get(name: string): LaneSlot;
    create(name: string): { slot: LaneSlot; journal: Journal };
    /** Notes that a lane is in memory and may have nothing to do. */
    markIdle(slot: LaneSlot): void;
  };
  childrenOf(slot: LaneSlot, parent: Parent): Children;
}

/** What a subagent takes from the run above it. */
export interface Parent {
  journal: Journal;
  root: Journal;
  profile: Profile;
  meter: Meter;
  gate: Gate;
}

/** What cannot be stored, and so comes with the call that starts or resumes an operation. */
export interface DriveOptions {
  isResumed?: boolean;
  /** The request is on disk already, in a pool's queue, so a loss of power would only put it back there. */
  wasQueued?: boolean;
  outputSchema?: CompiledSchema;
  child?: { parent: Parent; profile: Profile };
  /** For a background call, or a subagent that is aborted, what `rootOf` gives. */
  root?: Journal;
}

/** One process's work on an open operation, from its start or resumption to its outcome or suspension. */
export interface Drive {
  op: Operation;
  scope: LoopScope;
  isChild: boolean;
  done: Promise<Outcome>;
}

/** A prompt that `before_run` is looking at. It keeps the lane busy, though nothing of it is stored yet. */
export interface Screening {
  runId: string;
  digest: string;
  context: Json | undefined;
  effects: Effects;
  /** There once the prompt has been aborted. */
  abort?: { error?: ErrorInfo };
  accepted: Promise<Drive>;
}

export function refusal(lane: string, code: AgentHarnessError["code"], problem: string): AgentHarnessError {
  return new AgentHarnessError(code, `Lane ${JSON.stringify(lane)} ${problem}`);
}

/** A lane's place in memory: it loads the lane, lets calls at it one at a time, and holds its one drive. */
export class LaneSlot {
  readonly gate = new Gate();
  /** The newest drive, until its outcome is stored. */
  drive: Drive | undefined;
  screening: Screening | undefined;
  /** In manual drive, the outcome of the newest drive. */
  lastOutcome: Promise<Outcome> | undefined;
  /** The output schema that the caller gave with a run, for when that run resumes. */
  output: { runId: string; schema: CompiledSchema } | undefined;
  #journal: Journal | undefined;
  #loading: Promise<Journal> | undefined;
  #lastCall: Promise<unknown> = Promise.resolve();
  #waitingCalls = 0;

  constructor(
    readonly shared: Shared,
    readonly name: string,
    journal?: Journal,
  ) {
    this.#journal = journal;
  }

  /** The drive that is at work, if any. */
  get live(): Drive | undefined {
    return this.drive?.scope.hasEnded ? undefined : this.drive;
  }

  /** The drives of the lane and of its background calls. */
  get drives(): Drive[] {
    const background = this.#journal?.state.background.map(({ lane }) => this.shared.lanes.get(lane)) ?? [];
    return [this, ...background].flatMap(({ drive }) => drive ?? []);
  }

  /** What the lane works with now. */
  get profile(): Profile {
    return this.live?.scope.model.profile ?? this.shared.profile;
  }

  /** Runs `call` after every earlier one has checked the lane's state and written its change. */
  inTurn<T>(call: (journal: Journal) => T | Promise<T>): Promise<T> {
    const { lifetime, lanes } = this.shared;
    this.#waitingCalls++;
    const result = this.#lastCall.then(async () => {
      lifetime.assertRunning();
      const journal = this.#journal ?? (await this.#load());
      lifetime.assertRunning();
      return call(journal);
    });
    const leave = () => {
      this.#waitingCalls--;
      lanes.markIdle(this);
    };
    this.#lastCall = result.then(leave, leave);
    return result;
  }

  /** Makes a change in its turn, and resolves when the caller can be told that it is stored. */
  async store<T>(change: (journal: Journal) => T | Promise<T>): Promise<T> {
    const result = await this.inTurn(change);
    await acknowledge(this.shared.writer);
    return result;
  }

  /** Stores the intent of a new operation, with the limits that its caller set, and announces it. */
  open(journal: Journal, runId: string, intent: Intent, budget: Budget = {}): void {
    this.shared.lifetime.assertRunning();
    if (this.shared.options.missing === undefined) intent.isByOwnHarness = true;
    journal.addRecord({ type: "operation_started", runId, sourceLeafId: journal.state.leafId, intent });
    journal.checkpoint();
    if (Object.keys(budget).length > 0) journal.record({ type: "budget_changed", budget });
    if (intent.kind === "run") journal.emit({ type: "run_start", parentLane: intent.parentLane });
    if (intent.kind === "navigation") journal.emit({ type: "navigation_start", targetId: intent.targetId });
  }

  /** Sets the open operation going. A new one, or an abort, is on disk before its first effect. */
  start(journal: Journal, options: DriveOptions = {}): Drive {
    const { isResumed = false, wasQueued } = options;
    const { writer, lifetime, lanes } = this.shared;
    const { manual } = this.shared.options;
    const { op } = journal;
    const scope = this.#scopeOf(journal, options);
    const accepted = !(isResumed || wasQueued) || op.aborting ? acknowledge(writer) : writer.commit();
    accepted.catch(() => {});
    // Left to run on, the first step shares the acceptance's transaction.
    const work = (manual ? accepted : Promise.resolve()).then(() => operate(scope, isResumed));
    const done = work.finally(() => {
      scope.hasEnded = true;
      if (this.drive === drive) this.drive = undefined;
      this.gate.notify();
      lanes.markIdle(this);
    });
    const drive: Drive = { op, scope, isChild: options.child !== undefined, done };
    this.drive = drive;
    lifetime.track(scope.effects, done);
    if (manual) this.lastOutcome = done;
    return drive;
  }

  /** Has the drive that is at work, if any, look at its calls again before it suspends. */
  noteAnswer(): void {
    if (this.live) this.live.scope.hasNewAnswer = true;
  }

  /** Resolves when the calls made so far have had their turn. */
  async caughtUp(): Promise<void> {
    await this.#lastCall;
    await this.screening?.accepted.catch(() => {});
  }

  /** A subagent is driven by its parent's call, so it is the topmost run that resumes. */
  async top(): Promise<LaneSlot> {
    const parent = await this.inTurn((journal) => parentLaneOf(journal.state.operation));
    return parent === undefined ? this : this.shared.lanes.get(parent).top();
  }

  /**
   * The lane that keeps this one's waits and receives its signals: itself, or the one above its subagents and
   * background calls. It takes no turn at the lanes above, since they may be waiting for this one.
   */
  async rootOf(journal: Journal): Promise<Journal> {
    const name = parentLaneOf(journal.state.operation) ?? ownerLaneOf(journal.state.operation);
    if (name === undefined) return journal;
    const above = this.shared.lanes.get(name);
    return above.rootOf(above.#journal ?? (await above.#load()));
  }

  refusal(code: AgentHarnessError["code"], problem: string): AgentHarnessError {
    return refusal(this.name, code, problem);
  }

  get loaded(): Journal | undefined {
    return this.#journal;
  }

  unloadIfIdle(): void {
    // Other lanes write to one that keeps their waits or gets their results.
    const isNeeded = this.#journal?.state.waits.length || this.#journal?.state.background.length;
    if (this.#waitingCalls === 0 && !isNeeded && !this.drive) this.#journal = undefined;
  }

  /** Gives each part of the loop what it works with. */
  #scopeOf(journal: Journal, { child, outputSchema, root = child?.parent.root ?? journal }: DriveOptions): LoopScope {
    const { shared } = this;
    const { claims, models, options } = shared;
    const profile = child?.profile ?? shared.profile;
    const gate = child?.parent.gate ?? this.gate;
    const effects = new Effects(shared, this.name, journal.op, gate);
    const hooks = new HookCalls(shared.hooks, journal, effects);
    const meter = new Meter(journal, root, models, options.budget, child?.parent.meter);
    const children = shared.childrenOf(this, { journal, root, profile, meter, gate });
    journal.streaming = "";
    journal.announcedTurn = 0;
    return {
      journal,
      effects,
      hooks,
      model: { journal, effects, hooks, meter, models, profile, options },
      tools: { journal, root, effects, hooks, claims, children, profile, options },
      shouldStopAfterTurn: options.shouldStopAfterTurn,
      outputSchema,
      judgedTurn: 0,
      hasNewAnswer: false,
      hasEnded: false,
    };
  }

  #load(): Promise<Journal> {
    const { log, events } = this.shared;
    const load = async () => {
      const state = (await recoverLane(log, this.name)) as LaneState;
      this.#journal = new Journal(log, events, this.name, state, await Context.load(log, state.leafId));
      return this.#journal;
    };
    this.#loading ??= load().finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }
}
