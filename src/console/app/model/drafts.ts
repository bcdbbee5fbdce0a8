import type { Json } from "../../../core/ports/index.js";
import type { PoolEvent } from "../../../pool/watch.js";

/** A reply in flight, which will follow the entry `parentId`. */
export interface Draft {
  parentId: string | null;
  text: string;
  thinking: string;
}

/**
 * What is under way and not stored. The log may be ahead of the events or behind them, so a draft is found by the entry
 * that it follows: it shows for just as long as that entry is the last.
 */
export class Drafts {
  /** For each lane, the newest draft and the one before it. */
  readonly #lanes = new Map<string, Draft[]>();
  /** By call id, what a running tool last reported. */
  readonly progress = new Map<string, Json>();

  after(lane: string, parentId: string | null): Draft | undefined {
    return this.#lanes.get(lane)?.find((draft) => draft.parentId === parentId);
  }

  hear(event: PoolEvent): void {
    if (event.type === "snapshot") {
      this.#lanes.clear();
      for (const { lane, leafId, streaming } of event.snapshot.lanes) this.#begin(lane, leafId, streaming);
      return;
    }
    const draft = this.#lanes.get(event.lane)?.[0];
    if (event.type === "entry_added") this.#begin(event.lane, event.entry.id);
    else if (event.type === "tool_update") this.progress.set(event.callId, event.progress);
    else if (event.type === "tool_end") this.progress.delete(event.callId);
    else if (!draft) return;
    else if (event.type === "message_start" || event.type === "retry") Object.assign(draft, { text: "", thinking: "" });
    else if (event.type === "message_update") {
      const { type, delta } = event.assistantMessageEvent;
      if (type === "text_delta") draft.text += delta;
      if (type === "thinking_delta") draft.thinking += delta;
    }
  }

  #begin(lane: string, parentId: string | null, text = ""): void {
    const earlier = this.#lanes.get(lane)?.filter((draft) => draft.text) ?? [];
    this.#lanes.set(lane, [{ parentId, text, thinking: "" }, ...earlier.slice(0, 1)]);
  }
}
