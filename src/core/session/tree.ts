import { type Item, SessionError } from "../ports/index.js";
import type { Entry } from "./entries.js";
import { entryKey } from "./keys.js";
import { type Log, PAGE } from "./log.js";

/** The item that holds an entry, or `entry_not_found`. */
export async function findEntry(log: Log, id: string): Promise<Item> {
  const [item] = await log.latest(entryKey(String(id)));
  if (item) return item;
  throw new SessionError("entry_not_found", `Session ${JSON.stringify(log.id)} has no entry ${JSON.stringify(id)}.`);
}

/**
 * Visits an entry and its ancestors, newest first, until `visit` returns false. A parent is nearly always a little
 * earlier in the same stream, so this reads that stream backwards, and looks an entry up only where the trail breaks.
 */
export async function walkBack(log: Log, fromId: string | null, visit: (entry: Entry) => boolean): Promise<void> {
  if (fromId === null) return;
  let page = [await findEntry(log, fromId)];
  let wanted = entryKey(fromId);
  let child: Entry | undefined;
  for (let limit = 64; ; limit = Math.min(4 * limit, PAGE)) {
    const before = child;
    for (const item of page) {
      if (item.key !== wanted) continue;
      child = log.decode<Entry>(item);
      if (!visit(child) || child.parentId === null) return;
      wanted = entryKey(child.parentId);
    }
    const last = page.at(-1);
    if (last && child !== before) {
      page = await log.read({ stream: last.stream, before: last.seq, reverse: true, limit });
    } else {
      page = await log.latest(wanted);
      if (!page[0] || !child || page[0].seq >= child.seq) throw log.corrupt(`entry ${child?.id} has no parent`);
    }
  }
}

/** The path from the root to an entry. */
export async function readBranch(log: Log, leafId: string | null): Promise<Entry[]> {
  const entries: Entry[] = [];
  await walkBack(log, leafId, (entry) => entries.push(entry) > 0);
  return entries.reverse();
}
