import { check, checkFields } from "../ports/check.js";
import { type Content, type ContentBlock, isToolResult, type ToolResult, type UserMessage } from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import { toJson } from "./json.js";

/** A user's message, on its way in. */
export interface MessageInput {
  role: "user";
  content: Content;
}

/** What a user can say: a string, content blocks, or whole messages. */
export type Input = Content | MessageInput | MessageInput[];

/** Refuses anything but a string with something in it. */
export function checkName(value: unknown, what: string): asserts value is string {
  check(typeof value === "string" && value !== "", `${what} must be a string that is not empty.`);
}

function isBlock(value: unknown): value is ContentBlock {
  if (!isObject(value)) return false;
  if (value.type === "text") return typeof value.text === "string";
  const isFile = value.type === "file" && typeof (value.name ?? "") === "string";
  return (isFile || value.type === "image") && typeof value.data === "string" && typeof value.mimeType === "string";
}

/** Content from outside, as blocks of our own. */
export function toBlocks(content: unknown): ContentBlock[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  check(
    Array.isArray(content) && content.every(isBlock),
    'Content must be a string, or a list of { type: "text", text }, { type: "image", data, mimeType } and { type: "file", data, mimeType, name? } blocks.',
  );
  return content.map((block): ContentBlock => {
    if (block.type === "text") return { type: "text", text: block.text };
    const { type, data, mimeType } = block;
    return { type, data, mimeType, ...(block.type === "file" && block.name && { name: block.name }) };
  });
}

/** Input from outside, as messages of our own. */
export function toMessages(input: unknown): UserMessage[] {
  const parts: unknown[] = Array.isArray(input) ? input : [input];
  const given = parts.every((part) => isObject(part) && "role" in part) ? parts : [{ role: "user", content: input }];
  check(given.length > 0, "The input is empty. Give some text or an image.");
  return (given as MessageInput[]).map(({ role, content }) => {
    check(role === "user", `Input must have the role "user", not ${JSON.stringify(role)}.`);
    const blocks = toBlocks(content);
    check(
      blocks.some((block) => block.type !== "text" || block.text.trim()),
      "The input is empty. Give some text or an image.",
    );
    return { role, content: blocks.map(withSoundData) };
  });
}

/** Base64 may come wrapped in lines, or in the alphabet for URLs. Providers take neither. */
function withSoundData(block: ContentBlock): ContentBlock {
  if (block.type === "text") return block;
  const data = block.data.replace(/\s+/g, "").replaceAll("-", "+").replaceAll("_", "/");
  const digits = data.replace(/==?$/, "");
  const isBase64 = !/[^A-Za-z\d+/]/.test(digits) && digits.length % 4 !== 1;
  check(
    isBase64,
    `The data of ${block.type === "file" ? "a file" : "an image"} must be base64, with no data: before it.`,
  );
  return { ...block, data };
}

/** A tool's answer, with its content as blocks. `notRun` is the tool's word that nothing happened. */
export type Answer = Omit<ToolResult, "content"> & { content: ContentBlock[]; notRun?: boolean };

/** Whatever a tool returned, as an answer. */
export function toAnswer(output: unknown): Answer {
  if (isToolResult(output)) {
    checkFields("toolResult", output, ["content", "isError", "uncertain", "terminate"]);
    return { ...output, content: toBlocks(output.content) };
  }
  if (output === undefined) return { content: [] };
  if (output instanceof Error) return errorAnswer(output.message);
  const isContent = typeof output === "string" || (Array.isArray(output) && output.length > 0 && output.every(isBlock));
  return { content: toBlocks(isContent ? output : JSON.stringify(toJson(output))) };
}

/** An answer that tells the model what went wrong. */
export function errorAnswer(text: string): Answer {
  return { content: [{ type: "text", text }], isError: true };
}

/** Refuses options that were given to a method that has none. */
export function checkNoOptions(what: string, rest: readonly unknown[]): void {
  for (const options of rest) if (isObject(options)) checkFields(what, options, []);
}

export function optionalText(value: unknown, what: string): string | undefined {
  check(value === undefined || typeof value === "string", `${what} must be a string.`);
  return value;
}

export const optionalJson = (value: unknown) => (value === undefined ? undefined : toJson(value));
