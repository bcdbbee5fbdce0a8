import { callsIn, hasOwnRow } from "./rows.js";
import type { SessionModel } from "./session-model.js";
import { callWords, entryWords } from "./words.js";

/** The text of each entry, and of each call by its result, since neither changes. */
const remembered = new WeakMap<object, string>();

/** Matches the query as plain text in any letter case. Splitting by it keeps the matches. */
export const patternOf = (query: string) => new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");

/** The ids of the entries and calls that hold a text, on every lane and branch, in the order written. */
export function search(model: SessionModel, query: string): string[] {
  const pattern = patternOf(query);
  const matches = (key: object | undefined, words: () => string) => {
    const text = (key && remembered.get(key)) ?? words();
    if (key) remembered.set(key, text);
    return pattern.test(text);
  };
  const hits = [];
  for (const entry of model.entries.values()) {
    const isHit = entry.id === query || (hasOwnRow(model, entry) && matches(entry, () => entryWords(entry)));
    if (isHit && hasOwnRow(model, entry)) hits.push(entry.id);
    for (const call of callsIn(model, entry)) if (matches(call.result, () => callWords(call))) hits.push(call.callId);
  }
  return hits;
}
