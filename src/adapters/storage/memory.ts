import type { Item, Storage } from "../../core/ports/index.js";
import { LogIndex } from "./log-index.js";
import { type Log, logStorage } from "./log-storage.js";
import { refusals } from "./refusals.js";

interface MemorySession {
  items: Item[];
  index: LogIndex;
  locked: boolean;
  updatedAt: number;
}

/** A store that lasts as long as the object does. For tests, and for runs that need not survive the process. */
export function memoryStorage(): Storage {
  const sessions = new Map<string, MemorySession>();

  function find(id: string): MemorySession {
    const session = sessions.get(id);
    if (!session) throw refusals.notFound(id, "this memory store");
    return session;
  }

  return logStorage({
    open(id, readOnly) {
      if (readOnly) return logOf(find(id), () => {});
      if (!sessions.has(id))
        sessions.set(id, { items: [], index: new LogIndex(), locked: false, updatedAt: Date.now() });
      const session = find(id);
      if (session.locked) throw refusals.locked(id);
      session.locked = true;
      return logOf(session, () => {
        session.locked = false;
      });
    },
    list: () => Array.from(sessions, ([id, { updatedAt }]) => ({ id, updatedAt })),
    delete(id) {
      if (find(id).locked) throw refusals.locked(id);
      sessions.delete(id);
    },
  });
}

function logOf(session: MemorySession, close: () => void): Log {
  const { items, index } = session;
  const copies = (seqs: number[]) => seqs.map((seq) => ({ ...(items[seq - 1] as Item) }));
  return {
    end: index.end,
    append(batch) {
      for (const { seq, stream, key, body } of batch) {
        items.push(key === undefined ? { seq, stream, body } : { seq, stream, key, body });
        index.add(stream, key);
      }
      session.updatedAt = Date.now();
    },
    read: (range) => copies(index.select(range)),
    latest: (prefix) => copies(index.latest(prefix)),
    close,
  };
}
