import type { Activity, LaneReport, Mark, ShownEntry } from "../report.js";
import { button, el, pane } from "./element.js";
import { count } from "./format.js";
import { List } from "./list.js";
import { type SessionData, wordsOf } from "./session-data.js";
import { totalsTable } from "./totals.js";
import { entryRow } from "./transcript.js";
import { type Stretch, stretchesOf, stretchRow } from "./tree.js";
import { activityRow, type Placed, place } from "./waterfall.js";

const MARKS: [Mark, one: string, many: string][] = [
  ["crash", "crash", "crashes"],
  ["uncertain", "uncertain call", "uncertain calls"],
  ["retry", "retry", "retries"],
];

/** The page: its panes, and how a choice in one moves the others. */
export class Inspector {
  readonly #lanes: List<LaneReport>;
  readonly #tree: List<Stretch>;
  readonly #transcript: List<ShownEntry>;
  readonly #timeline: List<Placed>;
  readonly #outlook = el("div", "");

  constructor(private readonly data: SessionData) {
    const uncertain = new Set(data.activities.filter(({ mark }) => mark === "uncertain").map((it) => it.entryId));
    const subagentLink = (lane: string, callId: string) => {
      const child = `${lane}/${callId}`;
      return data.lanes.has(child) ? button("link", () => this.#showLane(child), "Open subagent") : undefined;
    };
    this.#transcript = new List((entry) => entryRow(entry, { uncertain, subagentLink }));
    this.#lanes = new List(
      (lane) => this.#laneRow(lane),
      ({ name }) => this.#showLane(name),
    );
    this.#tree = new List(stretchRow, ({ lead, last }) => {
      const { index } = this.#tree;
      this.#showLane(last.lane);
      this.#tree.moveTo(index)?.focus();
      const branch = data.branch(data.leafBelow(last.id));
      this.#transcript.show(branch, branch.indexOf(last.label ? last : lead));
    });
    const none = "No run was recorded here. A fork or an import copies the conversation, and not its runs.";
    this.#timeline = new List(activityRow, ({ activity }) => this.#showEntry(activity.entryId), none);
  }

  /** Draws the page, at the first lane that has work open. */
  mount(body: HTMLElement): void {
    const { data } = this;
    const { id, name, madeAt } = data.header;
    document.title = `${name ?? id} · Belay`;
    const facts = `${id} · ${count(data.entries.length)} entries · as of ${new Date(madeAt).toLocaleString()}`;
    const title = el("div", "title", el("h1", "", name ?? id), el("div", "dim", facts));
    const side = [
      pane("Lanes", this.#lanes.element),
      pane("Tree", this.#tree.element),
      pane("Usage", totalsTable(data)),
    ];
    const panes = [pane("Transcript", this.#transcript.element), pane("Timeline", this.#timeline.element)];
    body.replaceChildren(
      el("header", "top", title, ...MARKS.map((mark) => this.#markButton(...mark)), this.#search()),
      el("nav", "", ...side),
      el("main", "", this.#outlook, ...panes),
    );

    const paths = [...data.lanes.values()].map((lane) => {
      return { lane, path: `${lane.name === "main" || lane.name.startsWith("main/") ? 0 : 1}${lane.name}` };
    });
    const lanes = paths.sort((a, b) => (a.path < b.path ? -1 : 1)).map(({ lane }) => lane);
    this.#lanes.show(lanes, 0);
    this.#tree.show(stretchesOf(data), 0);
    this.#showLane(lanes.find(({ outlook }) => outlook.tone !== "good")?.name ?? "main");
    scrollTo(0, 0);
  }

  #laneRow({ name, outlook }: LaneReport): HTMLElement {
    const title = el("b", "", this.data.titleOf(name));
    title.style.marginLeft = `${this.data.lineage(name).length - 1}em`;
    return Object.assign(el("div", `lane ${outlook.tone}`, title, el("span", "dim", outlook.state)), { title: name });
  }

  #showLane(name: string): void {
    const lane = this.data.lanes.get(name);
    if (!lane) return;
    const { state, tone, steps } = lane.outlook;
    this.#lanes.moveTo(this.#lanes.items.indexOf(lane));
    this.#tree.moveTo(this.#tree.items.findIndex(({ last }) => last.id === lane.leafId));
    this.#outlook.className = `outlook ${tone}`;
    this.#outlook.replaceChildren(el("h2", "", state), ...steps.map((step) => el("p", "", step)));
    this.#transcript.show(this.data.branch(lane.leafId), Number.POSITIVE_INFINITY);
    this.#timeline.show(place(this.data, name), Number.POSITIVE_INFINITY);
  }

  /** Goes to an entry, on another branch if this one lacks it. */
  #showEntry(entryId: string | undefined): void {
    const entry = this.data.byId.get(entryId);
    if (!entry) return;
    const shown = this.#transcript.items;
    const branch = shown.includes(entry) ? shown : this.data.branch(this.data.leafBelow(entry.id));
    this.#transcript.show(branch, branch.indexOf(entry));
  }

  #showActivity(activity: Activity): void {
    const find = () => this.#timeline.items.findIndex((placed) => placed.activity === activity);
    if (find() < 0) this.#showLane(this.data.lineage(activity.lane).at(-1) as string);
    this.#timeline.moveTo(find(), "center");
    this.#showEntry(activity.entryId);
  }

  /** Counts what has a mark, and goes to the next at each press. */
  #markButton(wanted: Mark, one: string, many: string): HTMLElement {
    const { activities, lanes } = this.data;
    const found = activities.filter(({ mark, lane }) => {
      return mark === wanted && (mark !== "crash" || lanes.get(lane)?.parent === undefined);
    });
    let presses = 0;
    const next = () => this.#showActivity(found[presses++ % found.length] as Activity);
    const text = `${count(found.length)} ${found.length === 1 ? one : many}`;
    return Object.assign(button(`chip ${wanted}`, next, text), { disabled: found.length === 0 });
  }

  /** The browser's own search sees only the rows that are drawn. */
  #search(): HTMLElement {
    const input = Object.assign(el("input", ""), { type: "search", placeholder: "Search ( / )", ariaLabel: "Search" });
    const result = el("output", "dim");
    let last = { query: "", found: [] as ShownEntry[], at: 0 };
    input.addEventListener("input", () => result.replaceChildren());
    input.addEventListener("keydown", ({ key, shiftKey }) => {
      const query = input.value.toLowerCase();
      if (key !== "Enter" || !query) return;
      const matches = (entry: ShownEntry) =>
        `${entry.id} ${entry.label ?? ""} ${wordsOf(entry)}`.toLowerCase().includes(query);
      if (query !== last.query) last = { query, found: this.data.entries.filter(matches), at: 0 };
      else last.at = (last.at + (shiftKey ? last.found.length - 1 : 1)) % last.found.length;
      result.value = last.found.length > 0 ? `${count(last.at + 1)} of ${count(last.found.length)}` : "No match";
      this.#showEntry(last.found[last.at]?.id);
    });
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === input) return;
      event.preventDefault();
      input.focus();
      input.select();
    });
    return el("search", "", input, result);
  }
}
