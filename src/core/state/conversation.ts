import { hasContent } from "../compaction/omissions.js";
import type { ContentBlock, Message } from "../ports/index.js";

const NO_RESULT: ContentBlock[] = [{ type: "text", text: "This call has no result. It may or may not have run." }];
const ABORTED = [{ type: "text", text: "(I was stopped before I finished.)" }] as const;

/**
 * Messages in the one shape that every provider accepts, whatever is pushed: each call is answered directly after
 * its reply and in call order, no result lacks its call, and no reply is empty.
 */
export class Conversation {
  readonly messages: Message[] = [];
  /** Where the results of the last reply's calls begin. Until one comes, a stand-in holds its place. */
  #firstResult = 0;

  static of(messages: readonly Message[]): Message[] {
    const conversation = new Conversation();
    for (const message of messages) conversation.push(message);
    return conversation.messages;
  }

  push(message: Message): void {
    if (message.role === "user") {
      this.messages.push(message);
    } else if (message.role === "toolResult") {
      for (let slot = this.#firstResult; slot < this.messages.length; slot++) {
        const held = this.messages[slot] as Message;
        if (held.role !== "toolResult") break;
        if (held.callId === message.callId) this.messages[slot] = message;
      }
    } else if (hasContent(message)) {
      this.#firstResult = this.messages.push(message);
      for (const block of message.content) {
        if (block.type !== "toolCall") continue;
        const { callId, name } = block;
        this.messages.push({ role: "toolResult", callId, toolName: name, content: NO_RESULT, isError: true });
      }
    } else if (message.stopReason === "aborted") {
      // Without it, the model would take the aborted request for one that still stands.
      this.messages.push({ ...message, content: [...ABORTED] });
    }
  }
}
