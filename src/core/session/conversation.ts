import type { ContentBlock, Message } from "../ports/index.js";

const NO_RESULT: ContentBlock[] = [{ type: "text", text: "This call has no result. It may or may not have run." }];
const ABORTED = [{ type: "text", text: "(I was stopped before I finished.)" }] as const;

/**
 * Messages in the one shape that every provider accepts, whatever is pushed: each call is answered directly after
 * its reply and in call order, no result lacks its call, and no reply is empty.
 */
export class Conversation {
  readonly messages: Message[] = [];
  /** Where the results of the last reply's calls go. Until one comes, a stand-in holds its place. */
  readonly #slots = new Map<string, number>();

  static of(messages: readonly Message[]): Message[] {
    const conversation = new Conversation();
    for (const message of messages) conversation.push(message);
    return conversation.messages;
  }

  push(message: Message): void {
    if (message.role === "user") {
      this.messages.push(message);
    } else if (message.role === "toolResult") {
      const slot = this.#slots.get(message.callId);
      if (slot !== undefined) this.messages[slot] = message;
    } else if (message.content.some((block) => block.type === "toolCall" || block.text.trim())) {
      this.messages.push(message);
      this.#slots.clear();
      for (const block of message.content) {
        if (block.type !== "toolCall") continue;
        const { callId, name } = block;
        this.#slots.set(callId, this.messages.length);
        this.messages.push({ role: "toolResult", callId, toolName: name, content: NO_RESULT, isError: true });
      }
    } else if (message.stopReason === "aborted") {
      // Without it, the model would take the aborted request for one that still stands.
      this.messages.push({ ...message, content: [...ABORTED] });
    }
  }
}
