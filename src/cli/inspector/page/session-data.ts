import type { Message } from "../../../core/ports/index.js";
import type { Activity, LaneReport, Piece, ShownEntry } from "../report.js";

/** The report in the page, indexed. */
export class SessionData {
  header = { id: "", madeAt: 0 } as Omit<Piece & { type: "session" }, "type">;
  readonly lanes = new Map<string, LaneReport>();
  /** In the order written, as are the activities. */
  readonly entries: ShownEntry[] = [];
  readonly activities: Activity[] = [];
  readonly byId = new Map<string | null | undefined, ShownEntry>();
  /** The entries that follow each one, oldest first. The roots are under null. */
  readonly children = new Map<string | null, ShownEntry[]>();
  /** By a subagent's lane, the tool that started it. */
  readonly #callers = new Map<string, string>();

  constructor(pieces: Iterable<Piece>) {
    for (const piece of pieces) {
      if (piece.type === "session") this.header = piece;
      else if (piece.type === "lane") this.lanes.set(piece.lane.name, piece.lane);
      else if (piece.type === "entries") this.entries.push(...piece.entries);
      else this.activities.push(...piece.activities);
    }
    this.entries.sort((a, b) => a.seq - b.seq);
    this.activities.sort((a, b) => a.seq - b.seq);
    for (const entry of this.entries) {
      this.byId.set(entry.id, entry);
      const siblings = this.children.get(entry.parentId);
      if (siblings) siblings.push(entry);
      else this.children.set(entry.parentId, [entry]);
      for (const block of entry.type === "message" ? entry.message.content : []) {
        const lane = block.type === "toolCall" && `${entry.lane}/${block.callId}`;
        if (lane && this.lanes.has(lane)) this.#callers.set(lane, block.name);
      }
    }
  }

  /** The entries from the root to a leaf. */
  branch(leafId: string | null): ShownEntry[] {
    const entries = [];
    for (let entry = this.byId.get(leafId); entry; entry = this.byId.get(entry.parentId)) entries.push(entry);
    return entries.reverse();
  }

  /** The newest leaf below an entry. */
  leafBelow(entryId: string): string {
    let id = entryId;
    for (let next = this.children.get(id)?.at(-1); next; next = this.children.get(id)?.at(-1)) id = next.id;
    return id;
  }

  /** A lane, the one whose subagent it is, and so on up. */
  lineage(name: string): string[] {
    const parent = this.lanes.get(name)?.parent;
    return parent === undefined ? [name] : [name, ...this.lineage(parent)];
  }

  /** A subagent's lane is named after a call's id, and people know it by the call's tool. */
  titleOf(name: string): string {
    return this.#callers.get(name) ?? name;
  }
}

export function wordsOfBlock(block: Message["content"][number]): string {
  switch (block.type) {
    case "toolCall":
      return `${block.name} ${JSON.stringify(block.args)}`;
    case "providerTool":
      return [block.text, ...block.sources.flatMap(({ url }) => (block.text.includes(url) ? [] : url))].join("\n");
    case "image":
      return "(image)";
    case "file":
      return `(the file ${block.name ?? block.mimeType})`;
    default:
      return block.text;
  }
}

/** What an entry says, as plain text. */
export function wordsOf(entry: ShownEntry): string {
  switch (entry.type) {
    case "message":
      return entry.message.content.map(wordsOfBlock).join(" ");
    case "compaction":
    case "branch_summary":
      return `${entry.summary}\n${entry.notes}`.trim();
    case "model_change":
      return `${entry.model.provider}/${entry.model.id}`;
    case "thinking_level_change":
      return entry.thinkingLevel;
    case "active_tools_change":
      return entry.activeTools ? entry.activeTools.join(", ") || "none" : "all";
    case "custom":
      return `${entry.customType} ${JSON.stringify(entry.data)}`;
  }
}
