import type { Turn } from "./conversation.js";
import type { Draft } from "./draft.js";
import type { WireRequest } from "./protocol.js";

// Claude refuses a thought once anything before it has changed, as after a compaction. So each thought is stored with
// a digest of the request that it answered, and goes back only after the same.

/** The request without the thoughts that no longer follow what they first did, and the digest of what is left. */
function bind(wire: WireRequest): { turns: Turn[]; digest: string } {
  const hash = process.getBuiltinModule("node:crypto").createHash("sha1");
  const add = (value: unknown) => hash.update(JSON.stringify(value));
  const digest = () => hash.copy().digest("base64url").slice(0, 12);
  add([wire.systemPrompt, wire.tools, wire.providerTools]);
  const turns = wire.turns.map((turn): Turn => {
    if (turn.role === "user") {
      add(turn);
      return turn;
    }
    // A turn holds several replies if the model paused.
    const starts = new Set<unknown>([undefined]);
    const content = turn.content.filter((block) => {
      starts.add(digest());
      if (block.type === "thinking" && !starts.has(block.providerData?.after)) return false;
      add(block);
      return true;
    });
    return { ...turn, content };
  });
  return { turns, digest: digest() };
}

/** Leaves out the thoughts that would be refused. */
export function dropUnboundThinking(wire: WireRequest): WireRequest {
  const isBound = ({ content }: Turn) => content.some((it) => it.type === "thinking" && it.providerData?.after);
  return wire.turns.some(isBound) ? { ...wire, turns: bind(wire).turns } : wire;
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
