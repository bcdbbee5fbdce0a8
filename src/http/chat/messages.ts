import { check } from "../../core/ports/check.js";
import { type ContentBlock, type Json, type JsonObject, textOf } from "../../core/ports/index.js";
import { parseExactJson } from "../../core/ports/json-text.js";
import type { ErrorInfo, Outcome, Suspension } from "../../core/session/records.js";

// The AI SDK's `UIMessage`, as far as it is used here.

export interface ToolPart {
  type: `tool-${string}`;
  toolCallId: string;
  state: "input-available" | "approval-requested" | "output-available" | "output-error" | "output-denied";
  input: JsonObject;
  output?: unknown;
  errorText?: string;
  /** The call goes on in the background. */
  preliminary?: true;
  approval?: { id: string; approved?: boolean; reason?: string };
}

export type UserPart =
  { type: "text"; text: string } | { type: "file"; mediaType: string; url: string; filename?: string };

/** What follows the text of a step. A text here is a question of `askUser`. */
export type LaterPart =
  | ToolPart
  | { type: "text"; text: string }
  | { type: "source-url"; sourceId: string; url: string; title?: string }
  | { type: "data-background-result"; id: string; data: { toolName: string; isError: boolean; output: unknown } };

/** How the run stands that writes a reply. It is the message's `metadata`. */
export interface RunState extends Partial<Pick<Suspension, "reason" | "wakeAt">> {
  runId?: string;
  status: "running" | Outcome["status"];
  error?: ErrorInfo;
}

/** What a user said. */
export interface UserTurn {
  role: "user";
  id: string;
  parts: UserPart[];
  /** The entry before it. Absent if it answers a question, and so is no entry. */
  parentId?: string | null;
}

/** One reply of the model's, with its calls. */
export interface Step {
  reasoning: string;
  text: string;
  parts: LaterPart[];
}

/** All that the assistant says and does until the user speaks again. */
export interface Reply {
  role: "assistant";
  id: string;
  steps: Step[];
  run: RunState;
  /** Whether it has started a call that is not read-only. */
  hasEffects: boolean;
}

export const isToolPart = (part: LaterPart): part is ToolPart => "toolCallId" in part;

export function toUiMessage(turn: UserTurn | Reply) {
  const { id, role } = turn;
  if (turn.role === "user") return { id, role, parts: turn.parts };
  const whole = (type: "reasoning" | "text", text: string) => (text ? [{ type, text, state: "done" }] : []);
  const parts = turn.steps.flatMap((step): object[] => [
    { type: "step-start" },
    ...whole("reasoning", step.reasoning),
    ...whole("text", step.text),
    ...step.parts.map((part) => {
      if (part.type === "text") return { ...part, state: "done" };
      // The SDK has no approval in this state.
      return isToolPart(part) && part.state === "input-available" ? { ...part, approval: undefined } : part;
    }),
  ]);
  return { id, role, metadata: turn.run, parts };
}

export function toUserParts(content: readonly ContentBlock[]): UserPart[] {
  return content.map((block) => {
    if (block.type === "text") return { type: "text", text: block.text };
    const filename = block.type === "file" ? block.name : undefined;
    return { type: "file", mediaType: block.mimeType, url: `data:${block.mimeType};base64,${block.data}`, filename };
  });
}

/** The text and files of a message from a browser. The server fetches nothing, so a file must come with its bytes. */
export function toContent(parts: readonly Record<string, unknown>[]): ContentBlock[] {
  return parts.flatMap(({ type, text, url, mediaType, filename }): ContentBlock[] => {
    if (type === "text") {
      check(typeof text === "string", "A text part needs a `text`.");
      return text ? [{ type, text }] : [];
    }
    if (type !== "file") return [];
    const head = typeof url === "string" ? /^data:([^,;]*)[^,]*;base64,/.exec(url) : null;
    check(head, "A file part needs a `url` of the form data:TYPE;base64,DATA. Other addresses are not fetched.");
    const data = head.input.slice(head[0].length);
    const mimeType = (typeof mediaType === "string" && mediaType) || head[1] || "application/octet-stream";
    if (mimeType.startsWith("image/")) return [{ type: "image", data, mimeType }];
    return [{ type: "file", data, mimeType, ...(typeof filename === "string" && { name: filename }) }];
  });
}

/** A tool's result as the tool returned it: text, an object, or blocks if it has an image or a file. */
export function toOutput(content: ContentBlock[]): Json | ContentBlock[] {
  if (content.some(({ type }) => type !== "text")) return content;
  const text = textOf(content);
  try {
    return /^[[{]/.test(text) ? (parseExactJson(text) as Json) : text;
  } catch {
    return text;
  }
}
