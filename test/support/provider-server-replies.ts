// A scripted reply in each provider's wire format.
import type { Provider, Reply, SeenRequest } from "./provider-server.js";

/** Ties reasoning to its model and its words, so that the server notices a change to either. */
export const sign = (model: string, thinking: string) => Buffer.from(`${model}:${thinking}`).toString("base64");

/** JSON text in which a bigint is a bare integer. */
export const toJsonText = (value: unknown) =>
  JSON.stringify(value, (_, it) => (typeof it === "bigint" ? `bigint:${it}` : it)).replace(/"bigint:(-?\d+)"/g, "$1");

export function frame(provider: Provider, event: object | string): string {
  if (typeof event === "string") return `data: ${event}\n\n`;
  const name = provider !== "openai-compatible" && "type" in event ? `event: ${event.type}\n` : "";
  return `${name}data: ${JSON.stringify(event)}\n\n`;
}

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
const piecesOf = ({ text = [] }: Reply) => (typeof text === "string" ? halves(text) : text);
const callsOf = ({ messages }: SeenRequest, { toolCalls = [] }: Reply) =>
  toolCalls.map(({ name, args, id }, index) => ({
    id: id ?? `call_${messages.length}_${index}`,
    name,
    args,
    json: typeof args === "string" ? args : toJsonText(args),
  }));

export function messageOf(request: SeenRequest, reply: Reply) {
  const { thinking, search, usage, stop } = reply;
  const id = `srvtoolu_${request.messages.length}`;
  const page = { type: "web_search_result", url: search?.url, title: "A page", encrypted_content: "sealed" };
  const calls = callsOf(request, reply);
  return {
    id: "msg_1",
    type: "message",
    role: "assistant",
    content: [
      ...(thinking ? [{ type: "thinking", thinking, signature: sign(request.body.model, thinking) }] : []),
      ...(search ? [{ type: "server_tool_use", id, name: "web_search", input: { query: search.query } }] : []),
      ...(search ? [{ type: "web_search_tool_result", tool_use_id: id, content: [page] }] : []),
      ...(reply.text !== undefined ? [{ type: "text", text: piecesOf(reply).join("") }] : []),
      ...calls.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: args })),
    ],
    stop_reason: stop
      ? ({ length: "max_tokens", pause: "pause_turn" }[stop] ?? stop)
      : calls.length > 0
        ? "tool_use"
        : "end_turn",
    stop_details:
      stop === "refusal" ? { type: "refusal", category: "cyber", explanation: "It asks for malware." } : null,
    usage: {
      input_tokens: usage?.input,
      output_tokens: usage?.output,
      cache_read_input_tokens: usage?.cacheRead,
      server_tool_use: search && { web_search_requests: 1 },
    },
  };
}

export function responseOf(request: SeenRequest, reply: Reply) {
  const { thinking, search, commentary, usage } = reply;
  const turn = request.messages.length;
  const reasoning = thinking && {
    type: "reasoning",
    id: `rs_${turn}`,
    summary: [{ type: "summary_text", text: thinking }],
    encrypted_content: sign(request.body.model, thinking),
  };
  const message = (id: string, text: string, phase?: string) => {
    return { type: "message", id, role: "assistant", phase, content: [{ type: "output_text", text, annotations: [] }] };
  };
  const action = { type: "search", query: search?.query, sources: [{ type: "url", url: search?.url }] };
  return {
    id: "resp_1",
    status: reply.stop ? "incomplete" : "completed",
    incomplete_details: reply.stop
      ? { reason: reply.stop === "refusal" ? "content_filter" : "max_output_tokens" }
      : null,
    output: [
      ...(reasoning ? [reasoning] : []),
      ...(search ? [{ type: "web_search_call", id: `ws_${turn}`, status: "completed", action }] : []),
      ...(commentary ? [message(`msg_${turn}_0`, commentary, "commentary")] : []),
      ...(reply.text !== undefined
        ? [message(`msg_${turn}`, piecesOf(reply).join(""), commentary && "final_answer")]
        : []),
      ...callsOf(request, reply).map(({ id, name, json }, index) => {
        return { type: "function_call", id: `fc_${turn}_${index}`, call_id: id, name, arguments: json };
      }),
    ],
    usage: usage && {
      input_tokens: usage.input + (usage.cacheRead ?? 0),
      output_tokens: usage.output,
      input_tokens_details: { cached_tokens: usage.cacheRead ?? 0 },
    },
  };
}

export function eventsOf(request: SeenRequest, reply: Reply): (object | string)[] {
  const events = { anthropic: messageEvents, openai: responseEvents, "openai-compatible": chatEvents };
  return events[request.provider](request, reply);
}

function messageEvents(request: SeenRequest, reply: Reply) {
  const { content, stop_reason, stop_details, usage, ...message } = messageOf(request, reply);
  const calls = callsOf(request, reply);
  const jsonOf = (block) => (block.type === "tool_use" ? calls.shift()?.json : JSON.stringify(block.input)) ?? "";
  const blocks = content.flatMap((block, index) => {
    if ("tool_use_id" in block)
      return [
        { type: "content_block_start", index, content_block: block },
        { type: "content_block_stop", index },
      ];
    const [empty, deltas] =
      "thinking" in block
        ? [
            { thinking: "", signature: "" },
            [
              ...halves(block.thinking).map((thinking) => ({ type: "thinking_delta", thinking })),
              { type: "signature_delta", signature: block.signature },
            ],
          ]
        : "text" in block
          ? [{ text: "" }, piecesOf(reply).map((text) => ({ type: "text_delta", text }))]
          : [{ input: {} }, halves(jsonOf(block)).map((partial_json) => ({ type: "input_json_delta", partial_json }))];
    return [
      { type: "content_block_start", index, content_block: { ...block, ...empty } },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ];
  });
  return [
    { type: "message_start", message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
    ...blocks,
    { type: "message_delta", delta: { stop_reason, stop_details }, usage: { output_tokens: usage.output_tokens } },
    { type: "message_stop" },
  ];
}

function responseEvents(request: SeenRequest, reply: Reply) {
  const response = responseOf(request, reply);
  const items = response.output.flatMap((item, output_index) => {
    const [kind, pieces] =
      "arguments" in item
        ? ["function_call_arguments", halves(item.arguments)]
        : "summary" in item
          ? ["reasoning_summary_text", halves(reply.thinking ?? "")]
          : ["output_text", "action" in item ? [] : item.phase === "commentary" ? [reply.commentary] : piecesOf(reply)];
    return [
      { type: "response.output_item.added", output_index, item: { type: item.type, id: item.id } },
      ...pieces.map((delta) => ({ type: `response.${kind}.delta`, item_id: item.id, output_index, delta })),
      { type: "response.output_item.done", output_index, item },
    ];
  });
  return [
    { type: "response.created", response: { id: response.id, status: "in_progress", output: [] } },
    ...items,
    { type: `response.${response.status}`, response },
  ];
}

function chatEvents(request: SeenRequest, reply: Reply) {
  const { thinking, usage } = reply;
  const calls = callsOf(request, reply);
  const head = { id: "chatcmpl-1", object: "chat.completion.chunk", created: 1, model: request.body.model };
  const chunk = (delta: object, finish_reason: string | null = null) => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason }],
  });
  const counts = usage && {
    prompt_tokens: usage.input + (usage.cacheRead ?? 0),
    completion_tokens: usage.output,
    prompt_tokens_details: { cached_tokens: usage.cacheRead ?? 0 },
  };
  return [
    chunk({ role: "assistant", content: "" }),
    ...(thinking ? halves(thinking).map((reasoning_content) => chunk({ reasoning_content })) : []),
    ...piecesOf(reply).map((content) => chunk({ content })),
    ...calls.flatMap(({ id, name, json }, index) => [
      chunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] }),
      ...halves(json).map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
    ...(reply.search
      ? [chunk({ annotations: [{ type: "url_citation", url_citation: { url: reply.search.url } }] })]
      : []),
    chunk({}, reply.stop?.replace("refusal", "content_filter") ?? (calls.length > 0 ? "tool_calls" : "stop")),
    ...(counts && request.body.stream_options?.include_usage ? [{ ...head, choices: [], usage: counts }] : []),
    "[DONE]",
  ];
}
