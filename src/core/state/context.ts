import type { ContextItem } from "../compaction/cut-point.js";
import { CHARS_PER_TOKEN, estimateMessage } from "../compaction/estimate.js";
import { type ResultLimits, shortenResults } from "../compaction/shorten.js";
import type { ContextSize } from "../compaction/window.js";
import type { ContentBlock, Message, ToolResultMessage, UserMessage } from "../ports/index.js";
import type { Entry, EntryOf, Settings } from "../session/entries.js";
import type { Log } from "../session/log.js";
import { walkBack } from "../session/tree.js";
import { tokensOf } from "../values/usage.js";
import { Conversation } from "./conversation.js";

/** What is left out of the messages so that they fit. The entries stay whole. */
export interface Trim {
  /** How many of the oldest images are replaced by a note. */
  shedImages: number;
  limits?: ResultLimits;
}

const LEADS = {
  compaction: "The conversation so far was replaced by this summary. Go on from where it ends.",
  branch_summary: "Another branch of this conversation was explored and left. This is what happened there.",
};

function summaryMessage({ type, summary, notes }: EntryOf<"compaction" | "branch_summary">): UserMessage {
  const text = `${LEADS[type]}\n\n<summary>\n${summary}\n</summary>\n${notes}`;
  return { role: "user", content: [{ type: "text", text }] };
}

const messageOf = (entry: ContextItem["entry"]): Message =>
  entry.type === "message" ? entry.message : summaryMessage(entry);

/** The live part of a branch: its last summary and all that was kept or added since. Adding an entry costs O(1). */
export class Context implements ContextSize {
  settings: Settings = {};
  compaction: EntryOf<"compaction"> | undefined;
  items: ContextItem[] = [];
  estimate = 0;
  /** How many images there are, shed or not. */
  images = 0;
  measured: ContextSize["measured"];
  #conversation = new Conversation();
  #trim: Trim = { shedImages: 0 };
  /** The characters of the last turn so far, and the most that any result and any turn has had, all uncut. */
  #sizes = { last: 0, result: 0, turn: 0 };
  /** Whether a result that came since the last trim does not fit. */
  #mustShorten = false;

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

  /** Whether any result is over the limits. */
  get isShortened(): boolean {
    return this.#exceeds(this.#sizes.result, this.#sizes.turn);
  }

  add(entry: Entry): void {
    switch (entry.type) {
      case "message":
      case "branch_summary":
        this.#show(entry, messageOf(entry));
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

  /** Makes the messages fit, as they must before each request. */
  trim(trim: Trim): void {
    const { shedImages, limits } = this.#trim;
    const wasShortened = this.isShortened;
    this.#trim = trim;
    const changed = trim.limits?.resultChars !== limits?.resultChars || trim.limits?.turnChars !== limits?.turnChars;
    const recut = this.#mustShorten || (changed && (wasShortened || this.isShortened));
    if (recut || trim.shedImages !== shedImages) this.#rebuild(this.items);
  }

  #exceeds(resultChars: number, turnChars: number): boolean {
    const { limits } = this.#trim;
    return limits !== undefined && (resultChars > limits.resultChars || turnChars > limits.turnChars);
  }

  #rebuild(items: ContextItem[]): void {
    this.items = [];
    this.estimate = this.images = 0;
    this.#sizes = { last: 0, result: 0, turn: 0 };
    this.measured = undefined;
    this.#conversation = new Conversation();
    if (this.compaction) this.#push(summaryMessage(this.compaction));
    const messages = items.map(({ entry }) => messageOf(entry));
    for (const [index, { entry }] of items.entries()) {
      const message = messages[index] as Message;
      if (message.role === "assistant" && this.#trim.limits) {
        let end = index + 1;
        while (messages[end]?.role === "toolResult") end++;
        const results = messages.slice(index + 1, end) as ToolResultMessage[];
        messages.splice(index + 1, results.length, ...shortenResults(message, results, this.#trim.limits));
      }
      this.#show(entry, message);
    }
    this.#mustShorten = false;
  }

  #show(entry: ContextItem["entry"], shortened: Message): void {
    const message = this.#withoutShedImages(shortened);
    const tokens = this.#push(message);
    this.items.push({ entry, message, tokens });
    const isWhole = entry.type !== "message" || entry.message === message;
    this.#noteSize(message, (isWhole ? tokens : estimateMessage(entry.message)) * CHARS_PER_TOKEN);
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

  #noteSize({ role }: Message, chars: number): void {
    const sizes = this.#sizes;
    sizes.last = role === "toolResult" ? sizes.last + chars : chars;
    if (role !== "toolResult") return;
    sizes.result = Math.max(sizes.result, chars);
    sizes.turn = Math.max(sizes.turn, sizes.last);
    this.#mustShorten ||= this.#exceeds(chars, sizes.last);
  }

  #withoutShedImages(message: Message): Message {
    if (message.role === "assistant") return message;
    let content: ContentBlock[] | undefined;
    for (const [index, block] of message.content.entries()) {
      if (block.type !== "image" || this.images++ >= this.#trim.shedImages) continue;
      const text = "[An image was left out: the request was too large.]";
      content = (content ?? message.content).with(index, { type: "text", text });
    }
    return content ? { ...message, content } : message;
  }
}
