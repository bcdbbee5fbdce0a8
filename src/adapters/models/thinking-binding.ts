import type { Turn } from "./conversation.js";
import type { Draft } from "./draft.js";
import type { WireRequest } from "./protocol.js";
import { sha1 } from "./short-id.js";

// Claude refuses a thought once anything before it has changed, as after a compaction. So each thought is stored with
// a digest of the request that it answered, and goes back only after the same.

/** A turn as it is sent after a request with the digest `before`, and the digest with it. */
type Link = { before: string; turn: Turn; after: string };

const links = new WeakMap<Turn, Link>();

const extend = (digest: string, value: unknown) => sha1(digest + JSON.stringify(value)).slice(0, 12);

function link(turn: Turn, before: string): Link {
  if (turn.role === "user") return { before, turn, after: extend(before, turn) };
  // A turn holds several replies if the model paused.
  const starts = new Set<unknown>([undefined]);
  let after = before;
  const content = turn.content.filter((block) => {
    starts.add(after);
    if (block.type === "thinking" && !starts.has(block.providerData?.after)) return false;
    after = extend(after, block);
    return true;
  });
  return { before, turn: content.length < turn.content.length ? { ...turn, content } : turn, after };
}

/** The request without the thoughts that no longer follow what they first did, and the digest of what is left. */
function bind(wire: WireRequest): { turns: Turn[]; digest: string } {
  let digest = extend("", [wire.systemPrompt, wire.tools, wire.providerTools]);
  const turns = wire.turns.map((turn) => {
    let known = links.get(turn);
    if (known?.before !== digest) {
      known = link(turn, digest);
      links.set(turn, known);
    }
    digest = known.after;
    return known.turn;
  });
  return { turns, digest };
}

/** Leaves out the thoughts that would be refused. */
export function dropUnboundThinking(wire: WireRequest): WireRequest {
  return { ...wire, turns: bind(wire).turns };
}

/** Marks the signed thoughts of a reply with the request that they answer. */
export function bindThinking({ content }: Draft, wire: WireRequest): void {
  let after: string | undefined;
  for (const block of content) {
    if (block.type !== "thinking" || !block.providerData) continue;
    after ??= bind(wire).digest;
    block.providerData.after = after;
  }
}
