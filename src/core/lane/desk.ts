import type { Runtime } from "../runtime.js";
import { Context } from "../session/context.js";
import type { ErrorInfo, Outcome } from "../session/records.js";
import { Drive, type DriveOptions } from "./drive.js";
import type { Effects } from "./effects.js";
import { Gate } from "./gate.js";
import { Journal } from "./journal.js";
import { operate } from "./operate.js";
import { recoverLane } from "./recovery.js";
import type { LaneState } from "./state.js";

/** A prompt on its way through `before_run`. */
export interface Screening {
  runId: string;
  digest: string;
  effects: Effects;
  /** There once the prompt has been aborted. */
  abort?: { error?: ErrorInfo };
  accepted: Promise<Drive>;
}

/** A lane's place in memory: it loads the lane, admits calls to it one at a time, and holds its one drive. */
export class LaneDesk {
  readonly gate = new Gate();
  /** The newest drive, until its outcome is stored. */
  drive: Drive | undefined;
  /** In manual drive, the outcome of the newest drive. */
  lastOutcome: Promise<Outcome> | undefined;
  /** The prompt that `before_run` is looking at. It holds the lane, though nothing of it is stored yet. */
  screening: Screening | undefined;
  #journal: Journal | undefined;
  #line: Promise<unknown> = Promise.resolve();
  #admitted = 0;

  constructor(
    readonly runtime: Runtime,
    readonly name: string,
    journal?: Journal,
  ) {
    this.#journal = journal;
  }

  /** The drive that is at work, if any. */
  get live(): Drive | undefined {
    return this.drive?.ended ? undefined : this.drive;
  }

  /** Runs `call` after every earlier one has checked the lane's state and written its change. */
  admit<T>(call: (journal: Journal) => T | Promise<T>): Promise<T> {
    this.#admitted++;
    const result = this.#line.then(async () => {
      this.runtime.assertRunning();
      this.#journal ??= await this.#load();
      this.runtime.assertRunning();
      return call(this.#journal);
    });
    const leave = () => {
      this.#admitted--;
      this.runtime.lanes.rest(this);
    };
    this.#line = result.then(leave, leave);
    return result;
  }

  /** Sets the open operation going. What accepted it is on disk before its first effect. */
  start(journal: Journal, resumed: boolean, options: DriveOptions = {}): Drive {
    const { runtime } = this;
    const drive = new Drive(runtime, journal, options.child?.parent.gate ?? this.gate, options);
    const accepted = runtime.log.writer.commit(!resumed || drive.op.aborting);
    accepted.catch(() => {});
    this.drive = drive;
    runtime.drives.add(drive);
    // Left to run on, the first step shares the acceptance's transaction.
    const work: Promise<Outcome> = (runtime.options.manual ? accepted : Promise.resolve()).then(() =>
      operate(drive, resumed),
    );
    drive.done = work.finally(() => {
      drive.ended = true;
      runtime.drives.delete(drive);
      if (this.drive === drive) this.drive = undefined;
      this.gate.notify();
      runtime.lanes.rest(this);
    });
    drive.done.catch(() => {});
    if (runtime.options.manual) this.lastOutcome = drive.done;
    return drive;
  }

  /** Resolves when the calls made so far have been admitted. */
  async settled(): Promise<void> {
    await this.#line;
    await this.screening?.accepted.catch(() => {});
  }

  get loadedTokens(): number {
    return this.#journal?.context.estimate ?? 0;
  }

  unloadIfResting(): void {
    if (this.#admitted === 0 && !this.drive) this.#journal = undefined;
  }

  async #load(): Promise<Journal> {
    const { log, events } = this.runtime;
    const state = (await recoverLane(log, this.name)) as LaneState;
    return new Journal(log, events, this.name, state, await Context.load(log, state.leafId));
  }
}
