import * as z from "zod";
import { type JsonObject as JsonRecord, type Json as JsonValue, THINKING_LEVELS } from "../../core/ports/index.js";

// The data that both directions share. What the host sends is strict, so that a misspelt guard cannot fail open.

/** The shapes that the schema and the reference page refer to by name. */
export const NAMED = new Map<z.ZodType, string>();

export function named<Shape extends z.ZodType>(name: string, description: string, shape: Shape): Shape {
  const described = shape.describe(description);
  NAMED.set(described, name);
  return described;
}

export const text = z.string();
export const name = z.string().min(1);
export const flag = z.boolean();
export const count = z.number().nonnegative();
export const names = z.array(name);
// Whatever was parsed from a frame is JSON already, and walking it again would cost time.
export const Json = z.unknown() as z.ZodType<JsonValue, JsonValue>;
export const JsonObject = z.record(text, z.unknown()) as z.ZodType<JsonRecord, JsonRecord>;
export const ThinkingLevel = named("ThinkingLevel", "How hard a model should think.", z.enum(THINKING_LEVELS));

export const TextBlock = named(
  "TextBlock",
  "Plain text.",
  z.object({
    type: z.literal("text"),
    text,
    phase: z.enum(["commentary", "final_answer"]).optional(),
    providerData: JsonObject.optional(),
  }),
);
const ImageBlock = named(
  "ImageBlock",
  "An image, with `data` in base64.",
  z.object({ type: z.literal("image"), data: text, mimeType: text }),
);
const FileBlock = named(
  "FileBlock",
  "A document such as a PDF, with `data` in base64.",
  z.object({ type: z.literal("file"), data: text, mimeType: text, name: text.optional() }),
);
export const ProviderToolBlock = named(
  "ProviderToolBlock",
  "A call that the provider ran itself, such as a web search. `text` says all of it in words.",
  z.object({
    type: z.literal("providerTool"),
    name: text,
    args: JsonObject,
    sources: z.array(z.object({ url: text, title: text.optional() })),
    text,
    providerData: JsonObject.optional(),
  }),
);
export const ThinkingBlock = named(
  "ThinkingBlock",
  "A model's reasoning.",
  z.object({ type: z.literal("thinking"), text, providerData: JsonObject.optional() }),
);
export const toolCallFields = {
  type: z.literal("toolCall"),
  name: text,
  args: JsonObject,
  providerCallId: text.optional(),
  argsError: text.optional().describe("Why the arguments could not be read. Such a call never runs."),
  providerData: JsonObject.optional(),
};
export const blocks = z.array(z.discriminatedUnion("type", [TextBlock, ImageBlock, FileBlock]));
export const Content = named("Content", "What a user or a tool says.", z.union([text, blocks]));

const MessageInput = z.strictObject({ role: z.literal("user"), content: Content });
export const Input = named(
  "Input",
  "Content, or whole messages from the user.",
  z.union([Content, MessageInput, z.array(MessageInput)]),
);

export const Usage = named(
  "Usage",
  "Tokens, which do not overlap, and US dollars. `cost` is null when a price is unknown.",
  z.object({ input: count, output: count, cacheRead: count, cacheWrite: count, cost: count.nullable() }),
);
export const Budget = named(
  "Budget",
  "Limits on one run, with its retries, summaries and subagents. At a limit the run suspends.",
  z.strictObject({ turns: count, tokens: count, dollars: count }).partial(),
);
export const ModelRef = named("ModelRef", "Names a model.", z.object({ provider: text, id: text }));
export const ToolSpec = named(
  "ToolSpec",
  "A tool as a model sees it.",
  z.object({ name: text, description: text, parameters: JsonObject }),
);
export const Item = named(
  "Item",
  "One item of a session's log. `seq` counts from 1 with no gap, and `body` must come back unchanged.",
  z.object({ seq: count, stream: text, key: text.optional(), body: text }),
);
export const SessionInfo = named(
  "SessionInfo",
  "A stored session. `updatedAt` is in Unix milliseconds.",
  z.object({ id: text, updatedAt: count }),
);
export const Exported = named(
  "Exported",
  "One piece of an exported session. Keep the pieces whole and in order.",
  z.looseObject({ type: z.enum(["session", "entry", "fact", "lane"]) }) as z.ZodType<{ type: string }>,
);
export const Delta = named(
  "Delta",
  "A piece of a reply on its way. `toolcall_delta` carries a piece of a call's JSON arguments.",
  z.object({ type: z.enum(["text_delta", "thinking_delta", "toolcall_delta"]), delta: text }),
);

export const EVENT_TYPES = [
  ...["run_start", "run_resume", "run_suspend", "run_end", "turn_start", "turn_end"],
  ...["message_start", "message_update", "message_end", "tool_start", "tool_update", "tool_end", "tool_settled"],
  ...["background_start", "background_end", "signal_received", "signal_rejected"],
  ...["retry", "entry_added", "queue_update", "config_update", "fact_update", "compaction_start", "compaction_end"],
  ...["navigation_start", "navigation_end", "lane_created", "usage", "concession", "handler_error", "fault", "close"],
];
