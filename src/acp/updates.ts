import { resolve } from "node:path";
import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { Agent } from "../agent/agent.js";
import { fileChangeOf } from "../agent/file-change.js";
import type { Message } from "../core/ports/index.js";
import { isObject } from "../core/ports/is-object.js";
import type { HarnessEvent } from "../core/session/events.js";
import type { CallInfo } from "../core/session/records.js";
import { diffOf, toEditor, toolCallOf, verbatim } from "./content.js";

/** How much of a running command's output is shown. */
const LIVE_CHARACTERS = 4000;

/** Tells an editor what a session has said and done, and what it does from now on. */
export class Updates {
  /** The calls that have no result yet. */
  readonly #calls = new Map<string, { output: string; hasDiff: boolean }>();
  #messageId = crypto.randomUUID();
  #hasStreamed = false;

  constructor(
    private readonly agent: Agent,
    private readonly send: (update: SessionUpdate) => void,
  ) {
    agent.harness.subscribe((event) => this.#onEvent(event));
    // A listener would race with the call for the file's old text.
    agent.harness.hooks.on("before_tool", async (call) => void (await this.showDiff(call)));
  }

  /** Sends the conversation so far. */
  async replay(): Promise<void> {
    for (const entry of await this.agent.harness.session.getBranch()) {
      if (entry.type !== "message") continue;
      const { message } = entry;
      this.#messageId = crypto.randomUUID();
      if (message.role === "user" && !message.resultOf)
        for (const block of message.content)
          this.send({ sessionUpdate: "user_message_chunk", content: toEditor(block), messageId: this.#messageId });
      this.#onMessage(message, true);
    }
  }

  /** Belay's own words, in a paragraph of their own. */
  say(text: string): void {
    this.#messageId = crypto.randomUUID();
    this.#write("text", `\n\n${text}\n\n`);
  }

  /** Shows what a call would make of its file, if it changes one, and returns that. */
  async showDiff(call: CallInfo) {
    const change = await fileChangeOf(this.agent.workplace.env, call);
    if (!change) return undefined;
    const content = diffOf(change);
    this.announce(call).hasDiff = true;
    this.send({ sessionUpdate: "tool_call_update", toolCallId: call.callId, content });
    return content;
  }

  /** Makes a call known, once. */
  announce(call: CallInfo) {
    const known = this.#calls.get(call.callId);
    if (known) return known;
    const [shown, { path }] = [toolCallOf(call), call.args];
    const isFile = typeof path === "string" && shown.kind !== "other";
    const locations = isFile ? [{ path: resolve(this.agent.workplace.env.cwd, path) }] : [];
    this.send({ sessionUpdate: "tool_call", ...shown, locations, status: "pending" });
    const state = { output: "", hasDiff: false };
    this.#calls.set(call.callId, state);
    return state;
  }

  #onEvent(event: HarnessEvent): void {
    const isMain = event.lane === "main";
    if (event.type === "entry_added" && event.entry.type === "message") {
      const { message } = event.entry;
      this.#onMessage(message, isMain && !this.#hasStreamed);
      if (isMain && message.role === "assistant") this.#hasStreamed = false;
    } else if (event.type === "tool_start") {
      this.announce(event);
      this.send({ sessionUpdate: "tool_call_update", ...toolCallOf(event), status: "in_progress" });
    } else if (event.type === "tool_update") {
      const [call, { progress }] = [this.#calls.get(event.callId), event];
      if (!call || !isObject(progress) || typeof progress.output !== "string") return;
      call.output = (call.output + progress.output).slice(-LIVE_CHARACTERS).toWellFormed();
      this.send({ sessionUpdate: "tool_call_update", toolCallId: event.callId, content: [verbatim(call.output)] });
    } else if (isMain) this.#onReply(event);
  }

  #onReply(event: HarnessEvent): void {
    if (event.type === "message_start") {
      this.#messageId = crypto.randomUUID();
      this.#hasStreamed = false;
    } else if (event.type === "message_update") {
      const { type, delta } = event.assistantMessageEvent;
      if (!delta || (type !== "text_delta" && type !== "thinking_delta")) return;
      this.#hasStreamed = true;
      this.#write(type === "text_delta" ? "text" : "thinking", delta);
    } else if (event.type === "retry") {
      // The protocol cannot take back what was streamed.
      this.say(`${this.#hasStreamed ? "That reply broke off. " : ""}Trying again: ${event.error.message}`);
    } else if (event.type === "concession") this.say(event.message);
    else if (event.type === "compaction_start") this.say("Compacting the conversation…");
  }

  #onMessage(message: Message, withText: boolean): void {
    if (message.role === "assistant") {
      for (const block of message.content) {
        if (block.type === "toolCall") this.announce({ callId: block.callId, toolName: block.name, args: block.args });
        else if (withText && (block.type === "text" || block.type === "thinking")) this.#write(block.type, block.text);
      }
    } else if (message.role === "toolResult") {
      const { callId, isError } = message;
      const call = this.#calls.get(callId);
      if (!call) return;
      this.#calls.delete(callId);
      const content = message.content.map((block) =>
        block.type === "text" ? verbatim(block.text) : ({ type: "content", content: toEditor(block) } as const),
      );
      const result = {
        status: isError ? "failed" : "completed",
        ...((isError || !call.hasDiff) && { content }),
      } as const;
      this.send({ sessionUpdate: "tool_call_update", toolCallId: callId, ...result });
    }
  }

  #write(kind: "text" | "thinking", text: string): void {
    const sessionUpdate = kind === "text" ? "agent_message_chunk" : "agent_thought_chunk";
    if (text) this.send({ sessionUpdate, content: { type: "text", text }, messageId: this.#messageId });
  }
}
