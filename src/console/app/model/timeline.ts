import { textOf } from "../../../core/ports/index.js";
import type { LaneRecord, Outcome } from "../../../core/session/records.js";
import type { LaneEntry } from "../../log-page.js";
import type { Calls } from "./calls.js";
import { type Tone, waitLabel } from "./labels.js";
import { brief, plain } from "./words.js";

/** One line of the timeline. A `gap` is time in which no process worked on the run. */
export interface Activity {
  seq: number;
  lane: string;
  kind: "run" | "model" | "tool" | "gap" | "remark" | "decision";
  title: string;
  detail?: string;
  tone: Tone;
  /** What a reader looks for first. */
  mark?: "retry" | "crash" | "failure";
  start: number;
  /** Absent while it is under way, and if its end was not seen. */
  end?: number;
  /** The entry or the call that it is shown at in the conversation. */
  at?: string;
}

const OPERATIONS = { run: "Run", compaction: "Compaction", navigation: "Navigation", call: "Background call" };
const STEPS = { assistant: "Model", compaction: "Summary", branch_summary: "Branch summary" };
const TONES: Record<Outcome["status"], Tone> = {
  completed: "good",
  failed: "bad",
  aborted: "neutral",
  declined: "neutral",
  suspended: "warn",
};

/** What happened on one lane, folded from its records and the entries that it wrote. */
export class Timeline {
  readonly activities: Activity[] = [];
  /** Whether a request was made whose usage the log does not have. */
  hasUncounted = false;
  #run: Activity | undefined;
  #step: Activity | undefined;
  #wait: Activity | undefined;
  /** By call id, the latest start of each call that has no result. */
  readonly #starts = new Map<string, Activity>();
  #previous = { seq: 0, timestamp: 0 };
  #now = this.#previous;
  #leafId: string | undefined;

  constructor(
    private readonly lane: string,
    private readonly calls: Calls,
  ) {}

  add(item: LaneRecord | LaneEntry): void {
    // A signal or a message can be stored while no process works on the run.
    if ("parentId" in item || "runId" in item) this.#previous = this.#now;
    else return;
    this.#now = item;
    if ("parentId" in item) this.#addEntry(item);
    else this.#addRecord(item);
  }

  /** Adds a line for something that has no duration. */
  note(when: { seq: number; timestamp: number }, note: Pick<Activity, "kind" | "title" | "tone" | "detail" | "at">) {
    this.activities.push({ seq: when.seq, lane: this.lane, start: when.timestamp, ...note });
  }

  #addEntry(entry: LaneEntry): void {
    this.#leafId = entry.id;
    if (this.#run) this.#run.at ??= entry.id;
    if (entry.type !== "message") return;
    const { message } = entry;
    if (message.role === "user") {
      if (this.#run) this.#run.detail ??= message.resultOf?.toolName ?? brief(textOf(message.content));
    } else if (message.role === "toolResult") {
      this.#endCall(message);
    } else if (message.stopReason !== "aborted") {
      // A copy of a session has the replies, but not the failed attempts and summaries that were paid for beside them.
      if (!this.#run) this.hasUncounted = true;
      // A deferred reply has outlived its attempt.
      const step = this.#step ?? (this.#run && this.#begin("model", STEPS.assistant));
      this.#end(step, { tone: "good", at: entry.id, detail: message.model?.id });
      this.#step = undefined;
    }
  }

  #addRecord(record: LaneRecord): void {
    switch (record.type) {
      case "operation_started": {
        const { intent } = record;
        const call = intent.kind === "call" ? intent.call : undefined;
        this.#leafId = call?.callId ?? record.sourceLeafId ?? undefined;
        this.#run = this.#begin("run", OPERATIONS[intent.kind], { at: call?.callId, detail: call?.toolName });
        break;
      }
      case "operation_finished": {
        const { status, error } = record.outcome;
        if (this.#step) this.hasUncounted = true;
        this.#interrupt({ tone: "neutral", end: record.timestamp });
        if (error) this.#begin("remark", "Failed", { tone: "bad", mark: "failure", detail: error.message });
        this.#end(this.#run, { title: `${this.#run?.title} ${status}`, tone: TONES[status] });
        this.#run = undefined;
        break;
      }
      case "operation_suspended":
        this.#interrupt({ tone: "neutral", end: record.timestamp });
        this.#wait = this.#begin("gap", waitLabel(record.suspension), { tone: "warn" });
        if (this.#run) this.#run.tone = "warn";
        break;
      case "operation_resumed":
        if (!this.#endWait()) this.#crash("then resumed");
        break;
      case "abort_requested":
        if (!this.#endWait() && record.cutOff) this.#crash("then aborted");
        this.#begin("remark", "Abort requested", { tone: "neutral" });
        break;
      case "step_attempt": {
        const attempt = record.attempt > 1 ? `, attempt ${record.attempt}` : "";
        this.#step = this.#begin("model", STEPS[record.step] + attempt);
        break;
      }
      case "step_failed": {
        const mark = record.remedy === "give_up" ? undefined : "retry";
        this.#end(this.#step, { tone: "bad", mark, detail: brief(record.error.message) });
        this.#step = undefined;
        break;
      }
      case "summary_progress":
        this.#end(this.#step, { tone: "good" });
        this.#step = undefined;
        break;
      case "tool_started": {
        const more = { detail: brief(plain(record.effectiveArgs)), at: record.callId };
        this.#starts.set(record.callId, this.#begin("tool", record.toolName, more));
        break;
      }
      case "call_finished":
        this.#endCall(record);
        break;
      case "background_started":
        this.#begin("remark", record.call.toolName, {
          tone: "neutral",
          detail: "in the background",
          at: record.call.callId,
        });
        break;
      case "output_rejected":
        this.#begin("remark", "The answer did not fit its schema", { tone: "warn" });
        break;
      default:
    }
  }

  #endCall({ callId, isError }: { callId: string; isError: boolean }): void {
    const start = this.#starts.get(callId);
    const call = this.calls.byId.get(callId);
    this.#starts.delete(callId);
    if (start?.tone === "active") this.#end(start, { tone: isError ? "bad" : "good" });
    else if (start?.tone === "bad" && !isError) this.calls.noteFoundResult(callId);
    else if (!start && this.#run && call && !call.isBackground && call.decisions.length === 0) {
      this.#begin("remark", call.toolName, { tone: isError ? "bad" : "good", detail: "not run", at: callId });
    }
  }

  /** A run that goes on without having suspended was cut off, some time after its last write. */
  #crash(detail: string): void {
    if (this.#step) this.hasUncounted = true;
    this.#interrupt({ tone: "bad" });
    const times = { start: this.#previous.timestamp, end: this.#now.timestamp };
    this.#begin("gap", "Crash or shutdown", { tone: "bad", mark: "crash", detail, ...times });
  }

  #endWait(): boolean {
    const wait = this.#wait;
    this.#end(wait, { tone: "neutral" });
    this.#wait = undefined;
    if (this.#run) this.#run.tone = "active";
    return wait !== undefined;
  }

  /** Closes the step and the tools that are under way. */
  #interrupt(change: Partial<Activity>): void {
    for (const open of [this.#step, ...this.#starts.values()]) if (open?.tone === "active") Object.assign(open, change);
    this.#step = undefined;
  }

  #begin(kind: Activity["kind"], title: string, more?: Partial<Activity>): Activity {
    const { seq, timestamp: start } = this.#now;
    const activity: Activity = { seq, lane: this.lane, kind, title, tone: "active", start, at: this.#leafId, ...more };
    this.activities.push(activity);
    return activity;
  }

  #end(activity: Activity | undefined, change: Partial<Activity>): void {
    if (activity) Object.assign(activity, change, { end: this.#now.timestamp });
  }
}
