import { estimateMessage } from "../compaction/estimate.js";
import type { ContentBlock, Message, UserMessage } from "../ports/index.js";
import { tokensOf } from "../usage.js";
import { Conversation } from "./conversation.js";
import type { Entry, EntryOf, Settings } from "./entries.js";
import type { Log } from "./log.js";
import { walkBack } from "./tree.js";

/** An entry that the model sees, the message that it sees, and that message's estimated tokens. */
export interface ContextItem {
  entry: EntryOf<"message" | "branch_summary">;
  message: Message;
  tokens: number;
}

/** What is left out of the messages so that they fit. The entries stay whole. */
export interface Trim {
  /** How many of the oldest images are replaced by a note. */
  shedImages: number;
  /** Where the text of one tool result is cut. */
  resultChars: number;
}

const LEADS = {
  compaction: "The conversation so far was replaced by this summary. Go on from where it ends.",
  branch_summary: "Another branch of this conversation was explored and left. This is what happened there.",
};

function summaryMessage({ type, summary, notes }: EntryOf<"compaction" | "branch_summary">): UserMessage {
  const text = `${LEADS[type]}\n\n<summary>\n${summary}\n</summary>\n${notes}`;
  return { role: "user", content: [{ type: "text", text }] };
}

/** The live part of a branch: its last summary and all that was kept or added since. Adding an entry costs O(1). */
export class Context {
  settings: Settings = {};
  compaction: EntryOf<"compaction"> | undefined;
  items: ContextItem[] = [];
  /** The estimated tokens of all the messages. */
  estimate = 0;
  /** How many images there are, shed or not. */
  images = 0;
  /** The provider's count at the last reply, and the estimate at that point. */
  measured: { tokens: number; estimate: number } | undefined;
  #conversation = new Conversation();
  #trim: Trim = { shedImages: 0, resultChars: Number.POSITIVE_INFINITY };
  #longestResult = 0;

  /** Reads back from a leaf no further than its last compaction reaches. */
  static async load(log: Log, leafId: string | null): Promise<Context> {
    const entries: Entry[] = [];
    let compaction: EntryOf<"compaction"> | undefined;
    await walkBack(log, leafId, (entry) => {
      if (entry.type === "compaction") compaction ??= entry;
      if (entry.type !== "compaction" || entry === compaction) entries.push(entry);
      return !compaction || (compaction.firstKeptEntryId ?? entry.id) !== entry.id;
    });
    const context = new Context();
    for (const entry of entries.reverse()) context.add(entry);
    return context;
  }

  get messages(): readonly Message[] {
    return this.#conversation.messages;
  }

  /** Whether nothing has been said since the last compaction. */
  get justCompacted(): boolean {
    return (this.compaction?.seq ?? 0) > (this.items.at(-1)?.entry.seq ?? 0);
  }

  add(entry: Entry): void {
    switch (entry.type) {
      case "message":
      case "branch_summary":
        this.#show(entry);
        break;
      case "compaction": {
        const first = this.items.findIndex((item) => item.entry.id === entry.firstKeptEntryId);
        this.compaction = entry;
        this.settings = entry.settings;
        this.#rebuild(first < 0 ? [] : this.items.slice(first));
        break;
      }
      case "model_change":
        this.settings = { ...this.settings, model: entry.model };
        break;
      case "thinking_level_change":
        this.settings = { ...this.settings, thinkingLevel: entry.thinkingLevel };
        break;
      case "active_tools_change":
        this.settings = { ...this.settings, activeTools: entry.activeTools };
        break;
      case "custom":
    }
  }

  trim(trim: Trim): void {
    const { shedImages, resultChars } = this.#trim;
    this.#trim = trim;
    const recut = trim.resultChars !== resultChars && this.#longestResult > Math.min(trim.resultChars, resultChars);
    if (recut || trim.shedImages !== shedImages) this.#rebuild(this.items);
  }

  #rebuild(items: ContextItem[]): void {
    this.items = [];
    this.estimate = this.images = this.#longestResult = 0;
    this.measured = undefined;
    this.#conversation = new Conversation();
    if (this.compaction) this.#push(summaryMessage(this.compaction));
    for (const { entry } of items) this.#show(entry);
  }

  #show(entry: ContextItem["entry"]): void {
    const message = entry.type === "message" ? this.#trimmed(entry.message) : summaryMessage(entry);
    this.items.push({ entry, message, tokens: this.#push(message) });
    // A count from before the compaction includes what it removed.
    if (message.role === "assistant" && message.usage && entry.seq > (this.compaction?.seq ?? 0)) {
      this.measured = { tokens: tokensOf(message.usage), estimate: this.estimate };
    }
  }

  #push(message: Message): number {
    const tokens = estimateMessage(message);
    this.#conversation.push(message);
    this.estimate += tokens;
    return tokens;
  }

  #trimmed(message: Message): Message {
    if (message.role === "assistant") return message;
    const limit = message.role === "user" ? Number.POSITIVE_INFINITY : this.#trim.resultChars;
    let chars = 0;
    let content: ContentBlock[] | undefined;
    for (let index = 0; index < message.content.length; index++) {
      const block = message.content[index] as ContentBlock;
      let text: string | undefined;
      if (block.type === "image") {
        if (this.images++ < this.#trim.shedImages) text = "[An image was left out: the request was too large.]";
      } else {
        const room = Math.max(0, limit - chars);
        chars += block.text.length;
        if (chars > limit) text = `${block.text.slice(0, room).toWellFormed()}\n[Cut to fit. Ask for less at a time.]`;
      }
      if (text !== undefined) content = (content ?? message.content).with(index, { type: "text", text });
    }
    if (message.role === "toolResult") this.#longestResult = Math.max(this.#longestResult, chars);
    return content ? { ...message, content } : message;
  }
}
