import type { ContextItem } from "../compaction/cut-point.js";
import { CHARS_PER_TOKEN, estimateMessage } from "../compaction/estimate.js";
import { mediaChars, type Omission, omissionIn, type Source, withNotes } from "../compaction/omissions.js";
import { type ResultLimits, shortenResults } from "../compaction/shorten.js";
import type { ContextSize } from "../compaction/window.js";
import type { Message, ToolResultMessage, UserMessage } from "../ports/index.js";
import type { Entry, EntryOf, Settings } from "../session/entries.js";
import type { Log } from "../session/log.js";
import { walkBack } from "../session/tree.js";
import { tokensOf } from "../values/usage.js";
import { Conversation } from "./conversation.js";

/** What is left out of the messages so that they fit. The entries stay whole. */
export interface Trim {
  /** The name of the model whose refusals count. */
  model?: string;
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

/** An entry without what is left out for every model, so that it leaves memory. */
function unburdened<Kind extends Entry>(entry: Kind, omissions: readonly Omission[]): Kind {
  if (omissions.length === 0) return entry;
  const places = placesIn(entry, omissions, undefined);
  return entry.type === "message" && places.length > 0
    ? { ...entry, message: withNotes(entry.message, places) }
    : entry;
}

function placesIn({ id }: Entry, omissions: readonly Omission[], model: string | undefined) {
  return omissions.flatMap((it) => (it.model === model ? it.omitted.filter(({ entryId }) => entryId === id) : []));
}

/** The live part of a branch: its last summary and all that was kept or added since. Adding an entry costs O(1). */
export class Context implements ContextSize {
  settings: Settings = {};
  compaction: EntryOf<"compaction"> | undefined;
  items: ContextItem[] = [];
  estimate = 0;
  /** The length of the images and files that are held. */
  mediaChars = 0;
  measured: ContextSize["measured"];
  #conversation = new Conversation();
  #trim: Trim = {};
  #omissions: Omission[] = [];
  /** The characters of the last turn so far, and the most that any result and any turn has had, all uncut. */
  #sizes = { last: 0, result: 0, turn: 0 };
  /** Whether a result that came since the last trim does not fit. */
  #mustShorten = false;

  /** Reads back from a leaf no further than its last compaction reaches. */
  static async load(log: Log, leafId: string | null): Promise<Context> {
    const entries: Entry[] = [];
    let compaction: EntryOf<"compaction"> | undefined;
    const omissions: Omission[] = [];
    await walkBack(log, leafId, (entry) => {
      const omission = omissionIn(entry);
      if (omission) omissions.push(omission);
      if (entry.type === "compaction") compaction ??= entry;
      if (entry.type !== "compaction" || entry === compaction) entries.push(unburdened(entry, omissions));
      return !compaction || (compaction.firstKeptEntryId ?? entry.id) !== entry.id;
    });
    const context = new Context();
    for (const entry of entries.reverse()) context.add(entry);
    return context;
  }

  get messages(): readonly Message[] {
    return this.#conversation.messages;
  }

  /** Every message, the summary too, with its entry. */
  get sources(): Source[] {
    return [
      ...(this.compaction ? [{ entry: this.compaction, message: this.messages[0] as Message }] : []),
      ...this.items,
    ];
  }

  /** What each model has refused. */
  get omissions(): readonly Omission[] {
    return this.#omissions;
  }

  /** Whether nothing has been said since the last compaction. */
  get justCompacted(): boolean {
    return (this.compaction?.seq ?? 0) > (this.items.at(-1)?.entry.seq ?? 0);
  }

  /** Whether any result is over the limits. */
  get #isShortened(): boolean {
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
        const kept = first < 0 ? [] : this.items.slice(first);
        this.#omissions = this.#omissions.filter((it) =>
          kept.some((item) => placesIn(item.entry, [it], it.model).length),
        );
        this.#rebuild(kept);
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
      case "custom": {
        const omission = omissionIn(entry);
        if (omission?.model) this.#omissions.push(omission);
        if (omission) this.#rebuild(this.items.map((item) => ({ ...item, entry: unburdened(item.entry, [omission]) })));
      }
    }
  }

  /** Makes the messages fit, as they must before each request. */
  trim(trim: Trim): void {
    const { model, limits } = this.#trim;
    const wasShortened = this.#isShortened;
    this.#trim = trim;
    const changed = trim.limits?.resultChars !== limits?.resultChars || trim.limits?.turnChars !== limits?.turnChars;
    const recut = this.#mustShorten || (changed && (wasShortened || this.#isShortened));
    if (recut || (trim.model !== model && this.#omissions.length > 0)) this.#rebuild(this.items);
  }

  #exceeds(resultChars: number, turnChars: number): boolean {
    const { limits } = this.#trim;
    return limits !== undefined && (resultChars > limits.resultChars || turnChars > limits.turnChars);
  }

  #rebuild(items: ContextItem[]): void {
    this.items = [];
    this.estimate = this.mediaChars = 0;
    this.#sizes = { last: 0, result: 0, turn: 0 };
    this.measured = undefined;
    this.#conversation = new Conversation();
    if (this.compaction) this.#push(this.#accepted(this.compaction, summaryMessage(this.compaction)));
    const messages = items.map(({ entry }) => this.#accepted(entry, messageOf(entry)));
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

  #show(entry: ContextItem["entry"], message: Message): void {
    if (entry.type === "message") this.mediaChars += mediaChars(entry.message);
    const tokens = this.#push(message);
    this.items.push({ entry, message, tokens });
    const isWhole = entry.type !== "message" || entry.message === message;
    this.#noteSize(message, (isWhole ? tokens : estimateMessage(entry.message)) * CHARS_PER_TOKEN);
    // A count from before the compaction includes what it removed. A provider that runs tools counts each of its rounds.
    const isTelling =
      entry.seq > (this.compaction?.seq ?? 0) && !message.content.some(({ type }) => type === "providerTool");
    if (message.role === "assistant" && message.usage && isTelling) {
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

  /** A message without what the lane's model has refused of it. */
  #accepted(entry: Entry, message: Message): Message {
    const places = placesIn(entry, this.#omissions, this.#trim.model);
    return places.length > 0 ? withNotes(message, places) : message;
  }
}
