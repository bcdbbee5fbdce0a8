import { textOf } from "../../core/ports/index.js";
import type { Entry } from "../../core/session/entries.js";
import { brief } from "../transcript.js";

/** A prompt or an answer that a lane can go back to. */
export interface Stop {
  role: "user" | "assistant";
  text: string;
  /** For a prompt, the place just before it, so that it can be put differently. */
  targetId: string | null;
  /** How many forks lie above it. */
  depth: number;
  /** Whether it is the first of a branch. */
  branches: boolean;
  /** Whether it is on the way to the lane's leaf. */
  current: boolean;
}

/** The prompts and answers among some entries, each branch whole before the next. */
export function stopsOf(entries: readonly Entry[], branch: readonly Entry[]): Stop[] {
  const onBranch = new Set(branch.map(({ id }) => id));
  const nearestStop = new Map<string | null, string | null>();
  const children = new Map<string | null, { id: string; stop: Omit<Stop, "depth" | "branches"> }[]>();
  for (const entry of entries) {
    const above = nearestStop.get(entry.parentId) ?? null;
    const message = entry.type === "message" ? entry.message : undefined;
    const text = message?.content.some(({ type }) => type === "toolCall") ? "" : textOf(message?.content ?? []);
    const role = text && message?.role !== "toolResult" ? message?.role : undefined;
    nearestStop.set(entry.id, role ? entry.id : above);
    if (!role) continue;
    const stop = {
      role,
      text: brief(text),
      targetId: role === "user" ? entry.parentId : entry.id,
      current: onBranch.has(entry.id),
    };
    children.set(above, [...(children.get(above) ?? []), { id: entry.id, stop }]);
  }

  const below = (id: string | null, depth: number) => {
    const nodes = children.get(id) ?? [];
    const branches = nodes.length > 1;
    return nodes
      .map(({ id, stop }) => ({ id, stop: { ...stop, branches, depth: depth + Number(branches) } }))
      .reverse();
  };
  const stops: Stop[] = [];
  const stack = below(null, 0);
  for (let node = stack.pop(); node; node = stack.pop()) {
    stops.push(node.stop);
    stack.push(...below(node.id, node.stop.depth));
  }
  return stops;
}
