import type { ShownEntry } from "../report.js";
import { el } from "./element.js";
import { count } from "./format.js";
import { type SessionData, wordsOf } from "./session-data.js";

const DEEPEST_INDENT = 6;

/** A run of entries with no fork, label or lane's leaf inside it. */
export interface Stretch {
  /** The entry that it is known by: its first prompt, if it has one. */
  lead: ShownEntry;
  last: ShownEntry;
  length: number;
  /** How many forks lie above it. */
  depth: number;
  lanes: string[];
}

/** The tree from top to bottom. */
export function stretchesOf(data: SessionData): Stretch[] {
  const leaves = new Map<string | null, string[]>();
  for (const { name, leafId } of data.lanes.values()) {
    const others = leaves.get(leafId) ?? [];
    others.push(data.titleOf(name));
    leaves.set(leafId, others);
  }
  const isPrompt = (entry: ShownEntry) => entry.type === "message" && entry.message.role === "user";
  const stretches: Stretch[] = [];
  const ahead = (data.children.get(null) ?? []).map((first) => ({ first, depth: 0 })).reverse();
  for (let next = ahead.pop(); next; next = ahead.pop()) {
    const stretch: Stretch = { lead: next.first, last: next.first, length: 1, depth: next.depth, lanes: [] };
    let children = data.children.get(next.first.id) ?? [];
    while (children[0] && !children[1] && !stretch.last.label && !leaves.has(stretch.last.id)) {
      stretch.last = children[0];
      stretch.length++;
      if (!isPrompt(stretch.lead) && isPrompt(stretch.last)) stretch.lead = stretch.last;
      children = data.children.get(stretch.last.id) ?? [];
    }
    stretches.push({ ...stretch, lanes: leaves.get(stretch.last.id) ?? [] });
    for (const first of children.toReversed()) ahead.push({ first, depth: next.depth + (children[1] ? 1 : 0) });
  }
  return stretches;
}

/** Draws one line of the tree. */
export function stretchRow({ lead, last, length, depth, lanes }: Stretch): HTMLElement {
  const facts = el("div", "dim", `${count(length)} ${length === 1 ? "entry" : "entries"}`);
  if (last.label) facts.append(el("span", "tag", last.label));
  if (lanes.length > 0) facts.append(el("span", "tag open", lanes.join(", ")));
  const row = el("div", depth > 0 ? "stretch forked" : "stretch", el("div", "", wordsOf(lead).slice(0, 120)), facts);
  row.style.marginLeft = `${Math.min(depth, DEEPEST_INDENT) * 0.75}em`;
  return row;
}
