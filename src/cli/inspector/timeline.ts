import { textOf } from "../../core/ports/index.js";
import type { Entry } from "../../core/session/entries.js";
import type { LaneRecord, Outcome } from "../../core/session/records.js";
import { describeWait } from "../waits.js";
import { brief } from "./brief.js";
import type { Activity, Tone } from "./report.js";

const OPERATIONS = { run: "Run", compaction: "Compaction", navigation: "Navigation", call: "Background call" };
const STEPS = { assistant: "Model", compaction: "Summary", branch_summary: "Branch summary" };
const TONES: Record<Outcome["status"], Tone> = {
  completed: "good",
  failed: "bad",
  aborted: "warn",
  declined: "warn",
  suspended: "warn",
};

/** What happened on a lane, from its records and the entries that it wrote. */
export function timelineOf(lane: string, records: LaneRecord[], entries: Entry[]): Activity[] {
  const timeline = new Timeline(lane);
  for (const item of [...records, ...entries].sort((a, b) => a.seq - b.seq)) timeline.add(item);
  return timeline.activities;
}

class Timeline {
  readonly activities: Activity[] = [];
  #run: Activity | undefined;
  #step: Activity | undefined;
  #wait: Activity | undefined;
  /** The calls that have no result: their tool, the reply that asked, and their latest start. */
  readonly #calls = new Map<string, { name: string; entryId: string; started?: Activity }>();
  #previous: { seq: number; timestamp: number } = { seq: 0, timestamp: 0 };
  #now = this.#previous;
  #leafId: string | undefined;

  constructor(private readonly lane: string) {}

  add(item: LaneRecord | Entry): void {
    this.#previous = this.#now;
    this.#now = item;
    if ("parentId" in item) this.#addEntry(item);
    else this.#addRecord(item);
  }

  #addEntry(entry: Entry): void {
    this.#leafId = entry.id;
    if (this.#run) this.#run.entryId ??= entry.id;
    if (entry.type !== "message") return;
    const { message } = entry;
    if (message.role === "user") {
      if (this.#run) this.#run.detail ??= brief(textOf(message.content));
    } else if (message.role === "toolResult") {
      const call = this.#calls.get(message.callId);
      this.#calls.delete(message.callId);
      // An imported conversation has entries and no runs.
      if (!this.#run) return;
      const result = { tone: message.isError ? "bad" : "good", entryId: entry.id } as const;
      if (call?.started) this.#end(call.started, result);
      else this.#begin("note", `${message.toolName} result`, { ...result, detail: brief(textOf(message.content)) });
    } else if (message.stopReason !== "aborted") {
      for (const block of message.content) {
        if (block.type === "toolCall") this.#calls.set(block.callId, { name: block.name, entryId: entry.id });
      }
      // A deferred reply has outlived its attempt.
      const step = this.#step ?? (this.#run && this.#begin("step", STEPS.assistant));
      const { model, usage } = message;
      this.#end(step, { tone: "good", entryId: entry.id, detail: model?.id, usage, replied: true });
      this.#step = undefined;
    }
  }

  #addRecord(record: LaneRecord): void {
    const call = "callId" in record ? this.#calls.get(record.callId) : undefined;
    switch (record.type) {
      case "operation_started":
        this.#run = this.#begin("run", OPERATIONS[record.intent.kind], { entryId: undefined });
        if (record.intent.kind === "call") {
          const { callId, toolName } = record.intent.call;
          this.#calls.set(callId, { name: toolName, entryId: callId });
        }
        break;
      case "operation_finished": {
        const { status, error, usage } = record.outcome;
        if (error) this.#begin("note", "Failed", { tone: "bad", detail: brief(error.message) });
        this.#interrupt({ tone: "warn", end: record.timestamp });
        this.#end(this.#run, { title: `${this.#run?.title} ${status}`, tone: TONES[status], usage });
        this.#run = undefined;
        break;
      }
      case "operation_suspended":
        this.#interrupt({ tone: "warn", end: record.timestamp });
        this.#wait = this.#begin("gap", `Waiting ${describeWait(record.suspension).what}`, { tone: "warn" });
        break;
      case "operation_resumed":
        if (!this.#endWait()) this.#crash();
        break;
      case "abort_requested":
        this.#endWait();
        this.#begin("note", "Abort requested", { tone: "warn" });
        break;
      case "step_attempt":
        this.#step = this.#begin(
          "step",
          STEPS[record.step] + (record.attempt > 1 ? `, attempt ${record.attempt}` : ""),
        );
        break;
      case "step_failed":
      case "summary_progress": {
        const step = this.#step ?? (record.usage && this.#begin("step", STEPS.assistant));
        this.#end(step, { tone: "good", usage: record.usage });
        if (record.type === "step_failed") {
          const mark = record.remedy === "give_up" ? undefined : "retry";
          this.#end(step, { tone: "bad", mark, detail: brief(record.error.message) });
        }
        this.#step = undefined;
        break;
      }
      case "call_finished":
        this.#end(call?.started, { tone: record.isError ? "bad" : "good" });
        this.#calls.delete(record.callId);
        break;
      case "signal_received":
        this.#begin("note", `Signal ${record.signal.name}`, {
          tone: "good",
          detail: brief(JSON.stringify(record.value)),
        });
        break;
      case "signal_rejected":
        this.#begin("note", "A signal did not fit", { tone: "warn", detail: brief(record.problem) });
        break;
      case "tool_started": {
        const detail = brief(JSON.stringify(record.effectiveArgs));
        const started = this.#begin("tool", record.toolName, { detail, entryId: call?.entryId });
        if (call) call.started = started;
        break;
      }
      case "tool_uncertain": {
        // A parent repeats its subagent's uncertain calls, which are shown where they were made.
        const { callId, toolName, args } = record.call;
        const own = { tone: "bad", mark: "uncertain", entryId: callId, detail: brief(JSON.stringify(args)) } as const;
        const doubted = this.#calls.get(callId);
        if (!doubted) break;
        const note = this.#begin("note", `${toolName} may have taken effect`, own);
        doubted.started ??= note;
        break;
      }
      case "tool_settled": {
        const title = `Settled as ${record.status === "done" ? "done" : "not run"}`;
        this.#begin("note", title, { tone: "good", detail: record.by, entryId: record.callId });
        break;
      }
      case "approval_requested":
        this.#begin("note", `${call?.name} needs approval`, { tone: "warn", detail: brief(record.reason) });
        break;
      case "approval_answered": {
        const title = `${call?.name} ${record.approved ? "approved" : "denied"}${record.by ? ` by ${record.by}` : ""}`;
        const edit = record.edited && `With other arguments: ${JSON.stringify(record.edited.args)}`;
        const detail = brief(record.expired ? "Nobody answered in time" : (edit ?? record.reason));
        this.#begin("note", title, { tone: record.approved ? "good" : "warn", detail });
        break;
      }
      case "output_rejected":
        this.#begin("note", "The answer did not fit its schema", { tone: "warn" });
        break;
      default:
    }
  }

  /** A run that goes on without having suspended was cut off, some time after its last write. */
  #crash(): void {
    this.#interrupt({ tone: "bad" });
    const times = { start: this.#previous.timestamp, end: this.#now.timestamp };
    this.#begin("gap", "Crash or shutdown", { tone: "bad", mark: "crash", detail: "then resumed", ...times });
  }

  #endWait(): boolean {
    const wait = this.#wait;
    this.#end(wait, {});
    this.#wait = undefined;
    return wait !== undefined;
  }

  /** Closes the step and the tools that are under way. */
  #interrupt(change: Partial<Activity>): void {
    if (this.#step) Object.assign(this.#step, change);
    this.#step = undefined;
    for (const call of this.#calls.values()) {
      if (call.started) Object.assign(call.started, change);
      call.started = undefined;
    }
  }

  #begin(kind: Activity["kind"], title: string, more?: Partial<Activity>): Activity {
    const { seq, timestamp: start } = this.#now;
    const activity: Activity = {
      seq,
      lane: this.lane,
      kind,
      title,
      tone: "open",
      start,
      entryId: this.#leafId,
      ...more,
    };
    this.activities.push(activity);
    return activity;
  }

  #end(activity: Activity | undefined, change: Partial<Activity>): void {
    if (activity) Object.assign(activity, change, { end: this.#now.timestamp });
  }
}
