import type { Usage } from "../../../core/ports/index.js";
import { addUsage, noUsage } from "../../../core/values/usage.js";
import type { QueuedPrompt } from "../../../pool/queued-prompts.js";
import { type Decision, DecisionReader } from "../../decisions.js";
import type { LaneEntry, LogFact, LogItem, LogPage } from "../../log-page.js";
import { type Call, Calls } from "./calls.js";
import { describeDecision } from "./labels.js";
import type { Lane } from "./lane.js";
import { Timeline } from "./timeline.js";
import { brief, plain } from "./words.js";

export const MAIN = "main";

/** A session, folded from the pages of its log. */
export class SessionModel {
  after = 0;
  createdAt = 0;
  isPooled = false;
  name: string | undefined;
  queued: QueuedPrompt[] = [];
  readonly lanes = new Map<string, Lane>();
  /** In the order written. */
  readonly entries = new Map<string, LaneEntry>();
  /** The entries that follow each one, oldest first. The roots are under null. */
  readonly children = new Map<string | null, LaneEntry[]>();
  readonly labels = new Map<string, string>();
  readonly calls = new Calls();
  readonly decisions: Decision[] = [];
  /** Of every reply, failed attempt and summary. Its cost is that of the requests with a known price. */
  readonly usage = noUsage();
  hasUnpriced = false;
  readonly #decisionReader = new DecisionReader();
  readonly #titleCounts = new Map<string, number>();

  /** Folds the next page in. False if it brought nothing new. */
  add({ items, lanes, after, createdAt, isPooled, queued = this.queued }: LogPage): boolean {
    const hasChanged = after !== this.after || JSON.stringify(queued) !== JSON.stringify(this.queued);
    Object.assign(this, { after, createdAt, isPooled, queued });
    this.lane(MAIN);
    for (const item of items) this.#addItem(item);
    for (const status of lanes) {
      const lane = Object.assign(this.lane(status.lane), { status });
      if (status.leafId === null || this.entries.has(status.leafId)) lane.leafId = status.leafId;
    }
    return hasChanged;
  }

  /** The entries from the root to a leaf. */
  branch(leafId: string | null): LaneEntry[] {
    const branch = [];
    for (let entry = this.#entry(leafId); entry; entry = this.#entry(entry.parentId)) branch.push(entry);
    return branch.reverse();
  }

  /** The lane of the subagent or the background work that a call started. */
  laneUnder({ lane, callId }: Pick<Call, "lane" | "callId">): Lane | undefined {
    return this.lanes.get(`${lane}/${callId}`);
  }

  /** A lane, which is made if this is the first that is heard of it. */
  lane(name: string): Lane {
    const known = this.lanes.get(name);
    if (known) return known;
    const [, parentName = "", callId = ""] = /^(.*)\/(.*)$/s.exec(name) ?? [];
    const parent = this.lanes.get(parentName);
    const call = parent && this.calls.byId.get(callId);
    const lane: Lane = {
      name,
      title: call ? this.#numbered(call.toolName) : name,
      call,
      parent: call && parent,
      status: { lane: name, leafId: null, queue: [] },
      leafId: null,
      timeline: new Timeline(name, this.calls),
    };
    this.lanes.set(name, lane);
    return lane;
  }

  #addItem(item: LogItem): void {
    this.calls.add(item);
    const decision = this.#decisionReader.read(item);
    if (decision) this.#addDecision(decision, item);
    if (item.type === "fact") this.#addFact(item);
    else this.lane(item.lane).timeline.add(item);

    if ("parentId" in item) this.#addEntry(item);
    else if (item.type === "operation_finished") this.lane(item.lane).lastOutcome = item.outcome;
    else if (item.type === "operation_started" && "budget" in item.intent)
      this.lane(item.lane).budget = item.intent.budget;
    else if (item.type === "budget_changed")
      this.lane(item.lane).budget = { ...this.lane(item.lane).budget, ...item.budget };
    else if (item.type === "step_failed" || item.type === "summary_progress" || item.type === "side_usage") {
      this.#count(item.usage);
    }
  }

  #addEntry(entry: LaneEntry): void {
    this.entries.set(entry.id, entry);
    this.lane(entry.lane).leafId = entry.id;
    const siblings = this.children.get(entry.parentId);
    if (siblings) siblings.push(entry);
    else this.children.set(entry.parentId, [entry]);
    if (entry.type === "message" && entry.message.role === "assistant") this.#count(entry.message.usage);
  }

  #addFact(fact: LogFact): void {
    if (fact.kind === "name") this.name = fact.value ?? undefined;
    if (fact.kind === "label" && fact.value === null) this.labels.delete(fact.name);
    else if (fact.kind === "label" && fact.value) this.labels.set(fact.name, fact.value);
  }

  #addDecision(decision: Decision, item: LogItem): void {
    const call = this.calls.byId.get(decision.callId);
    const { label: title, tone } = describeDecision(decision);
    const detail = brief([decision.toolName, plain(decision.note)].filter(Boolean).join(" · "));
    this.decisions.push(decision);
    call?.decisions.push(decision);
    const lane = call && (this.lanes.get(call.lane) ?? this.lane(MAIN));
    lane?.timeline.note(item, { kind: "decision", title, tone, detail, at: decision.callId });
  }

  #count(usage: Usage | undefined): void {
    if (usage?.cost === null) this.hasUnpriced = true;
    if (usage) addUsage(this.usage, { ...usage, cost: usage.cost ?? 0 });
  }

  #numbered(toolName: string): string {
    const number = (this.#titleCounts.get(toolName) ?? 0) + 1;
    this.#titleCounts.set(toolName, number);
    return number > 1 ? `${toolName} ${number}` : toolName;
  }

  #entry(id: string | null): LaneEntry | undefined {
    return id === null ? undefined : this.entries.get(id);
  }
}
