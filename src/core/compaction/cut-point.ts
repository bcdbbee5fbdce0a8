import type { Message } from "../ports/index.js";
import type { EntryOf } from "../session/entries.js";

/** An entry that the model sees, the message that it sees, and that message's estimated tokens. */
export interface ContextItem {
  entry: EntryOf<"message" | "branch_summary">;
  message: Message;
  tokens: number;
}

/**
 * The index of the first item to keep: as early as `keep` tokens allow, and never between a call and its result.
 * The last turn stays even if it is longer, up to `lastTurn` tokens, and so does a question that is not yet answered.
 * Zero means that there is nothing to summarise.
 */
export function findCutPoint(items: readonly ContextItem[], keep: number, lastTurn: number): number {
  let cut = items.length;
  let tokens = 0;
  let unanswered = true;
  for (let index = items.length - 1; index >= 0; index--) {
    const { message, tokens: size } = items[index] as ContextItem;
    tokens += size;
    const isLast = cut === items.length;
    unanswered &&= message.role === "user" && (isLast || tokens <= lastTurn);
    if (!unanswered && tokens > (isLast && index > 0 ? lastTurn : keep)) break;
    if (message.role !== "toolResult") cut = index;
  }
  return cut;
}

/**
 * The index of the last reply, if the model has yet to see its results. They are kept, unless the turn is over `most`
 * tokens even with its results shortened, when no request could hold it.
 */
export function findUnseenTurn(items: readonly ContextItem[], most: number): number | undefined {
  const start = items.findLastIndex(({ message }) => message.role === "assistant" && message.stopReason !== "aborted");
  if (items[start + 1]?.message.role !== "toolResult") return undefined;
  return items.slice(start).reduce((sum, item) => sum + item.tokens, 0) <= most ? start : undefined;
}
