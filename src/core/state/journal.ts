import type { Entry, EntryData } from "../session/entries.js";
import type { EventBus, LaneEvent } from "../session/events.js";
import { entryKey, laneStream, treeStream } from "../session/keys.js";
import type { Log } from "../session/log.js";
import type { OperationRecordData, RecordData } from "../session/records.js";
import type { Answer } from "../values/input.js";
import { writeCheckpoint } from "./checkpoint.js";
import { Context } from "./context.js";
import { reduceEntry, reduceRecord } from "./reduce.js";
import type { LaneState, OpenCall, Operation } from "./state.js";
import { parentLaneOf } from "./status.js";

/** Recovery folds about this many items at most, however long the run. */
const CHECKPOINT_EVERY = 256;

/** A lane in memory. Its state changes only here, by an item that is folded, written and then announced. */
export class Journal {
  readonly lane: string;
  readonly state: LaneState;
  context: Context;
  /** The text so far of the reply in flight. It is not stored. */
  streaming = "";
  /** The last turn that `turn_start` announced since the operation was taken up. It is not stored. */
  announcedTurn = 0;
  readonly log: Log;
  readonly #events: EventBus;
  readonly #recordStream: string;
  readonly #entryStream: string;
  #sinceCheckpoint = 0;

  constructor(log: Log, events: EventBus, lane: string, state: LaneState, context = new Context()) {
    this.log = log;
    this.#events = events;
    this.#recordStream = laneStream(lane);
    this.#entryStream = treeStream(lane);
    this.lane = lane;
    this.state = state;
    this.context = context;
  }

  /** The open operation, for code that runs only while there is one. */
  get op(): Operation {
    return this.state.operation as Operation;
  }

  /** Appends an entry at the leaf. `id` is the one that an intent reserved. */
  addEntry(data: EntryData, id = this.log.newId()): void {
    const entry = { id, parentId: this.state.leafId, timestamp: Date.now(), ...data } as Entry;
    reduceEntry(this.state, entry);
    entry.seq = this.#append(this.#entryStream, entry, entryKey(id));
    this.context.add(entry);
    this.emit({ type: "entry_added", entry });
    if (entry.type.endsWith("_change")) this.emit({ type: "config_update", settings: this.context.settings });
  }

  /** Appends a record, and takes the object over. */
  addRecord(record: RecordData, key?: string): void {
    if (record.type === "operation_finished" && !parentLaneOf(this.op))
      this.log.summary.addOutcome(record.outcome, this.op.intent.kind === "call");
    reduceRecord(this.state, record);
    this.#append(this.#recordStream, Object.assign(record, { timestamp: Date.now() }), key);
  }

  /** Adds a record to the open operation. */
  record(data: OperationRecordData, key?: string): void {
    this.addRecord(Object.assign(data, { runId: this.op.runId }), key);
  }

  /** Answers a call of the last reply. Its result is the entry that has its id, or for a background call a record. */
  addResult({ callId, toolName }: OpenCall, { content, isError = false, uncertain = false, terminate }: Answer): void {
    const isBackground = this.op.intent.kind === "call";
    if (isBackground) this.record({ type: "call_finished", callId, content, isError });
    else
      this.addEntry({ type: "message", message: { role: "toolResult", callId, toolName, content, isError } }, callId);
    if (terminate) this.record({ type: "stop_requested" });
    this.emit({ type: "tool_end", callId, toolName, content, isError, uncertain });
    if (!isBackground) this.endTurnIfAnswered();
  }

  endTurnIfAnswered(): void {
    if (this.op.calls.length === 0) this.emit({ type: "turn_end", turn: this.announcedTurn || this.op.turns });
  }

  /** Announces an event once all that was written before it is stored. */
  emit(event: LaneEvent, runId = this.state.operation?.runId): void {
    this.#events.emit(this.lane, event, runId);
  }

  checkpoint(): void {
    writeCheckpoint(this.log, this.lane, this.state);
    this.#sinceCheckpoint = 0;
  }

  #append(stream: string, body: object, key?: string): number {
    const seq = this.log.writer.append(stream, body, key);
    // A checkpoint repeats what is open, so it must not come round faster than that is worked off.
    const { queue, signals, waits, operation } = this.state;
    const open = queue.length + signals.length + waits.length + (operation?.writes.length ?? 0);
    if (++this.#sinceCheckpoint >= CHECKPOINT_EVERY + 4 * open) this.checkpoint();
    return seq;
  }
}
