// biome-ignore-all lint/suspicious/noExplicitAny: these are three wire formats, not yet checked
// What the real services refuse.
import type { Provider, SeenRequest } from "./provider-server.js";
import { sign } from "./provider-server-replies.js";

export interface SeenMessage {
  role: "user" | "assistant" | "toolResult";
  text: string;
  images: number;
  files: number;
  toolCalls: { id: string; name: string; args: unknown }[];
  /** For a result, the id of its call. */
  callId?: string;
}

const NAME = /^[\w-]{1,64}$/;
const CALL_ID = { anthropic: NAME, openai: NAME, "openai-compatible": /^.{1,40}$/ };
const partsOf = (content: any): any[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

function seen(role: SeenMessage["role"], content: any, more?: Partial<SeenMessage>): SeenMessage {
  const parts = partsOf(content);
  const text = parts.flatMap((part) => part.text ?? []).join("\n\n");
  const files = parts.filter((part) => /file|document/.test(part.type)).length;
  return {
    role,
    text,
    images: parts.filter((part) => part.type.includes("image")).length,
    files,
    toolCalls: [],
    ...more,
  };
}

export function seenMessages(provider: Provider, body: any) {
  const messages: SeenMessage[] = [];
  let system = seen("user", body.system ?? body.instructions).text;
  for (const item of body.messages ?? body.input) {
    const parts = partsOf(item.content);
    if (item.role === "system") system = item.content;
    else if (item.role === "tool" || item.type === "function_call_output") {
      messages.push(seen("toolResult", item.content ?? item.output, { callId: item.tool_call_id ?? item.call_id }));
    } else if (item.role === "user") {
      const results = parts.filter((part) => part.type === "tool_result");
      for (const part of results) messages.push(seen("toolResult", part.content, { callId: part.tool_use_id }));
      if (parts.length > results.length) messages.push(seen("user", parts));
    } else {
      if (provider !== "openai" || messages.at(-1)?.role !== "assistant") messages.push(seen("assistant", []));
      const reply = messages.at(-1) as SeenMessage;
      reply.text += seen("assistant", parts).text;
      for (const call of [item, ...parts, ...(item.tool_calls ?? [])]) {
        if (!["tool_use", "function_call", "function"].includes(call.type)) continue;
        const { name, input, arguments: json } = call.function ?? call;
        reply.toolCalls.push({ id: call.call_id ?? call.id, name, args: input ?? JSON.parse(json) });
      }
    }
  }
  return {
    messages,
    system,
    tools: (body.tools ?? []).map((tool: any) => (tool.function ?? tool).name ?? tool.type) as string[],
  };
}

/** Why the provider would answer 400, if it would. */
export function findFault(request: SeenRequest, raw: string): string | undefined {
  if (/(?<!\\)(\\\\)*\\ud[89a-f]/.test(raw)) return "The request body is not valid JSON: lone surrogate";
  const own = { anthropic: messagesFault, openai: responsesFault, "openai-compatible": chatFault };
  return toolFault(request) ?? pairingFault(request) ?? own[request.provider](request);
}

function toolFault({ body, tools }: SeenRequest) {
  if (new Set(tools).size < tools.length) return "tools: Tool names must be unique";
  if (body.tools?.length === 0) return "tools: empty array";
  for (const [index, entry] of (body.tools ?? []).entries()) {
    if (/web_search/.test(entry.type)) continue;
    const { name, parameters, input_schema: schema = parameters } = entry.function ?? entry;
    if (!NAME.test(name)) return `tools.${index}.name: String should match pattern ${NAME}`;
    if (schema.type !== "object" || schema.anyOf || schema.oneOf || schema.allOf) {
      return `tools.${index}: the root must be an object, without anyOf, oneOf or allOf`;
    }
  }
}

function pairingFault({ provider, messages }: SeenRequest) {
  if (messages[0]?.role !== "user") return "messages: the first must be the user's";
  const ids = new Set<string>();
  const open = new Set<string | undefined>();
  for (const { role, text, images, files, toolCalls, callId } of messages) {
    if (role === "toolResult" && !open.delete(callId)) return `messages: the result ${callId} has no call`;
    if (role !== "toolResult" && open.size > 0) break;
    if (!text.trim() && images + files + toolCalls.length === 0) return `messages: an empty ${role} message`;
    for (const { id, name } of toolCalls) {
      if (!CALL_ID[provider].test(id) || ids.has(id)) return `messages: the call id "${id}" is invalid or repeated`;
      if (!NAME.test(name)) return `messages: the tool name "${name}" is invalid`;
      ids.add(id);
      open.add(id);
    }
  }
  if (open.size > 0) return `messages: the calls ${[...open]} have no result directly after them`;
}

function messagesFault({ body, messages }: SeenRequest) {
  const blocks = [
    ...partsOf(body.system),
    ...body.messages.flatMap((message: any) => partsOf(message.content)),
  ].flatMap((block) => [block, ...partsOf(block.content)]);
  for (const { type, text, thinking, signature, source } of blocks) {
    if (type === "text" && !text.trim()) return "text content blocks must contain non-whitespace text";
    if (type === "thinking" && signature !== "" && signature !== sign(body.model, thinking))
      return "thinking block: not this model's";
    if (type === "image" && source.data.length > 5 * 2 ** 20) return "image exceeds 5 MB maximum";
  }
  if (body.messages.some(({ content }: any) => partsOf(content).at(-1)?.type.includes("thinking") ?? true)) {
    return "messages: a message is empty or ends in a thinking block";
  }
  const ids = (type: string) => blocks.flatMap((it) => (it.type === type ? (it.tool_use_id ?? it.id) : [])).join();
  if (ids("server_tool_use") !== ids("web_search_tool_result")) return "A server_tool_use block lacks its result";
  if (ids("server_tool_use") && !body.tools?.some(({ name }: any) => name === "web_search")) return "No such tool";
  if (blocks.filter((block) => block.cache_control).length > 4) return "A maximum of 4 blocks with cache_control";
  if (!body.tools && messages.some(({ callId }) => callId)) return "Requests with tool_use blocks must define tools";
  if (!(body.max_tokens > (body.thinking?.budget_tokens ?? 0))) return "max_tokens must be above the budget";
}

function responsesFault({ body }: SeenRequest) {
  for (const [index, item] of body.input.entries()) {
    if (item.type !== "reasoning") continue;
    if (item.encrypted_content !== sign(body.model, item.summary[0]?.text)) return `${item.id}: not this model's`;
    if (!body.input[index + 1]?.id) return `Item '${item.id}' was provided without its required following item`;
  }
}

function chatFault({ messages }: SeenRequest) {
  if (messages.some(({ role, images }) => role === "toolResult" && images > 0)) return "Only users send pictures";
  if (messages.some(({ role }, index) => role !== "toolResult" && role === messages[index - 1]?.role)) {
    return "Conversation roles must alternate";
  }
}
