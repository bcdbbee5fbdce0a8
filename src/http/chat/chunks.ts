import { isToolPart, type LaterPart, type Reply, type Step, type ToolPart } from "./messages.js";

/** One chunk of the AI SDK's UI message stream. */
export type Chunk = { type: string } & Record<string, unknown>;

/** A text as the model writes it. `added` is its end that has not been looked at. */
export interface GrowingText {
  whole: string;
  added: string;
}

/** The reply that the model is writing. */
export interface LiveStep {
  reasoning: GrowingText;
  text: GrowingText;
}

/** The parts of a message that a browser has, which it is trusted with only to know what to send it. */
export type HeldParts = readonly Record<string, unknown>[];

/** Gives the chunks that take a browser's copy of one reply from what it has to what there is. */
export class ReplyChunks {
  readonly #chunks: Chunk[] = [];
  /** How many steps the browser has. Only the last can grow. */
  #steps = 0;
  #parts = 0;
  #reasoning = this.#newText("reasoning");
  #text = this.#newText("text");
  /** Whether the last step's text is the stored one. */
  #isStored = true;
  /** The state of each call, as the browser has it. */
  readonly #calls = new Map<string, string>();
  /** The calls that the browser has answered for. It is not asked again before the run has come to rest. */
  readonly #answered: string[] = [];

  /** With `held`, the browser goes on from that. */
  constructor(reply: Reply, held: HeldParts = []) {
    this.#chunks.push({ type: "start", messageId: reply.id, messageMetadata: { status: "running" } });
    for (const part of held) {
      if (part.type === "step-start") [this.#steps, this.#parts] = [this.#steps + 1, 0];
      else if (part.type !== "reasoning") this.#parts++;
      if (typeof part.toolCallId !== "string") continue;
      const isAnswered = part.state === "approval-responded";
      if (isAnswered) this.#answered.push(part.toolCallId);
      this.#calls.set(
        part.toolCallId,
        stateOf({ ...part, ...(isAnswered && { state: "approval-requested" }) } as never),
      );
    }
    if (reply.steps[this.#steps - 1]?.text) this.#parts = Math.max(0, this.#parts - 1);
  }

  /** The chunks that have come up since the last call. */
  take(): Chunk[] {
    return this.#chunks.splice(0);
  }

  addStored({ steps }: Reply): void {
    steps.forEach((step, index) => {
      if (index >= this.#steps) this.#openStep();
      const isLast = index === this.#steps - 1;
      if (isLast && !this.#isStored) this.#storeText(step);
      for (const [place, part] of step.parts.entries()) {
        if (isToolPart(part)) this.#addCall(part, isLast);
        else if (isLast && place >= this.#parts) this.#addPart(part, `${index}-${place}`);
      }
      if (isLast) this.#parts = step.parts.length;
    });
  }

  /** The step after the stored ones, as far as it has come. */
  addLive({ reasoning, text }: LiveStep): void {
    if (!reasoning.whole && !text.whole) return;
    if (this.#isStored) this.#openStep();
    if (!this.#text.sent) this.#reasoning.follow(reasoning);
    if (!text.whole) return;
    this.#reasoning.close();
    if (this.#text.follow(text)) return;
    this.#dropStep();
    this.#text.follow(text);
  }

  /** Ends the last step. The text of one that was cut short by an abort or a failure stays as it is. */
  end(reply: Reply): void {
    for (const callId of this.#answered) {
      if (this.#calls.get(callId)?.startsWith("approval-requested")) this.#calls.set(callId, "answered");
    }
    this.addStored(reply);
    this.#closeStep();
  }

  #newText(kind: "text" | "reasoning"): SentText {
    return new SentText(kind, `${kind}-${this.#steps}`, this.#chunks);
  }

  #clearTexts(): void {
    this.#reasoning = this.#newText("reasoning");
    this.#text = this.#newText("text");
  }

  #openStep(): void {
    this.#closeStep();
    this.#chunks.push({ type: "start-step" });
    this.#steps++;
    this.#parts = 0;
    this.#isStored = false;
    this.#clearTexts();
  }

  #closeStep(): void {
    this.#reasoning.close();
    this.#text.close();
    if (this.#steps > 0) this.#chunks.push({ type: "finish-step" });
  }

  /**
   * Takes back the text of an attempt that a retry or a hook has replaced. Version 6 of the SDK does not know this
   * chunk, and ends in an error, which is better than ending with a text that is not the reply.
   */
  #dropStep(): void {
    this.#chunks.push({ type: "reset-step" });
    this.#clearTexts();
  }

  #storeText({ reasoning, text }: Step): void {
    if (!text.startsWith(this.#text.sent)) this.#dropStep();
    if (!this.#text.sent) this.#reasoning.follow({ whole: reasoning, added: "" });
    this.#reasoning.close();
    this.#text.follow({ whole: text, added: "" });
    this.#text.close();
    this.#isStored = true;
  }

  #addPart(part: Exclude<LaterPart, ToolPart>, id: string): void {
    if (part.type !== "text") this.#chunks.push(part);
    else
      this.#chunks.push(
        { type: "text-start", id },
        { type: "text-delta", id, delta: part.text },
        { type: "text-end", id },
      );
  }

  #addCall(part: ToolPart, isInLastStep: boolean): void {
    const { type, toolCallId, state, input, output, errorText, preliminary, approval } = part;
    const had = this.#calls.get(toolCallId);
    if (had === stateOf(part)) return;
    this.#calls.set(toolCallId, stateOf(part));
    const push = (chunk: Chunk) => this.#chunks.push({ ...chunk, toolCallId });
    const isOpen = state === "input-available" || state === "approval-requested";
    // For a call of an earlier step, the SDK would take this chunk for a second call.
    if (had === undefined || (isOpen && isInLastStep)) {
      push({ type: "tool-input-available", toolName: type.slice("tool-".length), input });
    }
    if (state === "approval-requested") push({ type: "tool-approval-request", approvalId: approval?.id });
    if (state === "output-available") push({ type: "tool-output-available", output, preliminary });
    if (state === "output-error") push({ type: "tool-output-error", errorText });
    if (state === "output-denied") push({ type: "tool-output-denied" });
  }
}

function stateOf({ state, approval, preliminary }: ToolPart): string {
  return `${state} ${state === "approval-requested" ? approval?.id : Boolean(preliminary)}`;
}

/** The text, or the reasoning, of one step, as the browser has it. */
class SentText {
  sent = "";
  /** What `sent` is known to be the start of, so that each piece costs only its own length. */
  #source: GrowingText | undefined;
  #isClosed = false;

  constructor(
    private readonly kind: "text" | "reasoning",
    private readonly id: string,
    private readonly chunks: Chunk[],
  ) {}

  /** Sends what is new. False if `text` contradicts what was sent. A retry that only repeats it so far does not. */
  follow(text: GrowingText): boolean {
    const { kind, id, sent } = this;
    const isKnown = text === this.#source;
    if (!isKnown && !text.whole.startsWith(sent)) return sent.startsWith(text.whole);
    const delta = isKnown ? text.added : text.whole.slice(sent.length);
    this.#source = text;
    text.added = "";
    if (!delta || this.#isClosed) return true;
    if (!sent) this.chunks.push({ type: `${kind}-start`, id });
    this.chunks.push({ type: `${kind}-delta`, id, delta });
    this.sent += delta;
    return true;
  }

  close(): void {
    if (this.sent && !this.#isClosed) this.chunks.push({ type: `${this.kind}-end`, id: this.id });
    this.#isClosed = true;
  }
}
