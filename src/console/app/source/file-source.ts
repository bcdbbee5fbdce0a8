import type { LogPage } from "../../log-page.js";
import { type Source, SourceError } from "./source.js";

const refuse = () => Promise.reject(new SourceError("read_only", "This file is a read-only copy of one session."));

/** The one session that `belay inspect` wrote into the page. `blocks` holds the pages of its log, in order. */
export function fileSource(blocks: Element[]): Source {
  const starts = new Map([[0, 0]]);
  return {
    isLive: false,
    async log(_sessionId, after) {
      const index = starts.get(after) ?? -1;
      const text = blocks[index]?.textContent;
      if (!text) throw new SourceError("cut_short", "This file is cut short. Write it again with belay inspect.");
      const page: LogPage = JSON.parse(text);
      starts.set(page.after, index + 1);
      return page;
    },
    watch: refuse,
    sessions: refuse,
    pending: refuse,
    decisions: refuse,
    act: refuse,
    delete: refuse,
  };
}
