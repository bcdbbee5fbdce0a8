import type { Item, Storage } from "../../core/ports/index.js";
import { LogIndex } from "./log-index.js";
import { itemOf, type Log, logStorage, MAX_SEQ } from "./log-storage.js";
import { MemoryCatalogue } from "./memory-catalogue.js";
import { refusals } from "./refusals.js";

interface MemorySession {
  items: Item[];
  index: LogIndex;
  locked: boolean;
}

/** A store that lasts as long as the object does. For tests, and for runs that need not survive the process. */
export function memoryStorage(): Storage {
  const sessions = new Map<string, MemorySession>();
  const catalogue = new MemoryCatalogue();

  function find(id: string): MemorySession {
    const session = sessions.get(id);
    if (!session) throw refusals.notFound(id, "this memory store");
    return session;
  }

  function logOf(id: string, close: () => void): Log {
    const { items, index } = find(id);
    const copies = (seqs: number[]) => seqs.map((seq) => ({ ...(items[seq - 1] as Item) }));
    return {
      end: index.end,
      append(batch, _sync, summary) {
        for (const { seq, stream, key, body } of batch) {
          items.push(itemOf(seq, stream, key, body));
          index.add(stream, key);
        }
        catalogue.put({ id, updatedAt: Date.now(), summary });
      },
      read: (range) => copies(index.select(range)),
      latest: (prefix) => copies(index.latest(prefix)),
      close,
    };
  }

  return logStorage({
    open(id, readOnly, create) {
      if (readOnly) return logOf(id, () => {});
      if (create && !sessions.has(id)) {
        sessions.set(id, { items: [], index: new LogIndex(), locked: false });
        catalogue.put({ id, updatedAt: Date.now() });
      }
      const session = find(id);
      if (session.locked) throw refusals.locked(id);
      session.locked = true;
      return logOf(id, () => {
        session.locked = false;
      });
    },
    list: () => catalogue.find({ limit: MAX_SEQ }).sessions,
    catalogue: (query) => catalogue.find(query),
    delete(id) {
      if (find(id).locked) throw refusals.locked(id);
      sessions.delete(id);
      catalogue.delete(id);
    },
  });
}
