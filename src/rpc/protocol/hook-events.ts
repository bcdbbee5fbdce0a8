import * as z from "zod";
import type { HookName } from "../../core/hooks/types.js";
import { optional } from "./declarations.js";
import {
  blocks,
  count,
  flag,
  Json,
  JsonObject,
  ModelRef,
  named,
  ProviderToolBlock,
  TextBlock,
  ThinkingBlock,
  text,
  toolCallFields,
  Usage,
} from "./shapes.js";
import { pascalCase } from "./type-names.js";

/** What each hook is told. */
export function hookEventsOf(Message: z.ZodType, ModelRequest: z.ZodObject) {
  const { step } = ModelRequest.shape;
  const messages = z.array(Message);
  const call = { callId: text, toolName: text, args: JsonObject };
  const summary = { messages, instructions: text.optional() };
  const fields: Record<HookName, z.ZodRawShape> = {
    before_run: { prompt: messages },
    before_tool: { ...call, readOnly: flag, approved: flag, edited: flag.optional() },
    after_tool: { ...call, content: blocks, isError: flag },
    transform_context: { step, messages },
    before_request: { ...ModelRequest.shape, model: ModelRef },
    after_response: {
      step,
      model: ModelRef,
      content: z.array(z.union([TextBlock, ThinkingBlock, ProviderToolBlock, z.object(toolCallFields)])),
      stopReason: text,
      ...optional({ usage: Usage, explanation: text }),
    },
    before_run_end: { text, turns: count },
    before_resume: { kind: text },
    before_compaction: { reason: text, tokens: count, ...summary },
    before_navigation: { fromId: text.nullable(), targetId: text.nullable(), ...summary },
  };
  const run = { lane: text, runId: text, context: Json.optional() };
  const events = Object.entries(fields).map(([hook, own]) => [
    hook,
    named(`${pascalCase(hook)}Event`, `What the hook \`${hook}\` is told.`, z.object({ ...run, ...own })),
  ]);
  return Object.fromEntries(events) as Record<HookName, z.ZodObject>;
}
