import type { Message } from "../../../core/ports/index.js";
import type { ShownEntry } from "../report.js";
import { button, el } from "./element.js";
import { count, usageText } from "./format.js";
import { wordsOf, wordsOfBlock } from "./session-data.js";

const SHOWN_LENGTH = 1500;
/** No SVG, which is a document. */
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const TITLES = {
  user: "User",
  assistant: "Assistant",
  compaction: "Compaction",
  branch_summary: "Branch summary",
  model_change: "Model set",
  thinking_level_change: "Thinking level set",
  active_tools_change: "Active tools set",
  custom: "Custom entry",
};

/** What a row shows besides its entry. */
export interface Surroundings {
  uncertain: ReadonlySet<string | undefined>;
  /** A way to the lane of a call's subagent, if it has one. */
  subagentLink(lane: string, callId: string): HTMLElement | undefined;
}

/** Draws one entry of the transcript. */
export function entryRow(entry: ShownEntry, { uncertain, subagentLink }: Surroundings): HTMLElement {
  const when = new Date(entry.timestamp);
  const time = Object.assign(el("time", "", when.toLocaleTimeString()), { title: `${when}\nEntry ${entry.id}` });
  const label = entry.label !== undefined && el("span", "tag", entry.label);
  if (entry.type !== "message") {
    const head = el("header", "", el("b", "", TITLES[entry.type]), label, time);
    return el("div", "entry aside", head, longText("text", wordsOf(entry)));
  }

  const { message } = entry;
  const call = message.role === "user" ? message.resultOf : message.role === "toolResult" && message;
  const title = call ? `${call.toolName} result` : TITLES[message.role as "user" | "assistant"];
  const warning = uncertain.has(entry.id) ? "uncertain" : warningOf(message);
  const facts = message.role === "assistant" ? [message.model?.id, usageText(message.usage)] : [];
  const head = el(
    "header",
    "",
    el("b", "", title),
    warning && el("span", "tag bad", warning),
    label,
    el("span", "dim", facts.filter(Boolean).join(" · ")),
    time,
  );
  const blocks = message.content.map((block) => {
    if (block.type === "text") return longText(message.role === "toolResult" ? "text code" : "text", block.text);
    if (block.type === "thinking") return longText("text thinking", block.text || "(thinking withheld)");
    if (block.type === "toolCall") {
      const args = longText("text", block.argsError ?? JSON.stringify(block.args));
      return el("div", "call code", el("b", "", block.name), args, subagentLink(entry.lane, block.callId));
    }
    if (block.type === "providerTool") return longText("text code", wordsOfBlock(block));
    if (block.type === "file") return longText("text dim", wordsOfBlock(block));
    if (!IMAGE_TYPES.includes(block.mimeType)) return longText("text dim", `(an image of type ${block.mimeType})`);
    return Object.assign(el("img", ""), { alt: "An image", src: `data:${block.mimeType};base64,${block.data}` });
  });
  return el("div", `entry ${message.role}`, head, ...blocks);
}

function warningOf(message: Message): string | false {
  if (message.role === "assistant") return message.stopReason !== "stop" && message.stopReason;
  return message.role === "toolResult" && message.isError && "error";
}

function longText(className: string, text: string): HTMLElement {
  if (text.length <= SHOWN_LENGTH) return el("div", className, text);
  const showAll = () => {
    element.closest<HTMLElement>(".entry")?.focus({ preventScroll: true });
    element.replaceChildren(text);
  };
  const more = button("link", showAll, `Show all ${count(text.length)} characters`);
  const element = el("div", className, `${text.slice(0, SHOWN_LENGTH)}… `, more);
  return element;
}
