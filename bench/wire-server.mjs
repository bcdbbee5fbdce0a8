// A provider that parses nothing: `turns` tool calls, then an answer with the size of the last request. Prints its port.
import { createServer } from "node:http";

const [turns, runs] = process.argv.slice(2).map(Number);
const usage = { input_tokens: 9, output_tokens: 9 };

/** The events of a reply in each wire format. It has either `text` or the arguments of a call. */
const REPLIES = {
  "/v1/messages": (id, text, args) => [
    { type: "message_start", message: { id, type: "message", role: "assistant", model: "m", content: [], usage } },
    {
      type: "content_block_start",
      index: 0,
      content_block: text ? { type: "text", text: "" } : { type: "tool_use", id, name: "work", input: {} },
    },
    {
      type: "content_block_delta",
      index: 0,
      delta: text ? { type: "text_delta", text } : { type: "input_json_delta", partial_json: args },
    },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: text ? "end_turn" : "tool_use" }, usage },
    { type: "message_stop" },
  ],
  "/v1/responses": (id, text, args) => {
    const item = text
      ? { type: "message", id, role: "assistant", content: [{ type: "output_text", text, annotations: [] }] }
      : { type: "function_call", id, call_id: id, name: "work", arguments: args, status: "completed" };
    const type = text ? "response.output_text.delta" : "response.function_call_arguments.delta";
    return [
      { type: "response.output_item.added", output_index: 0, item },
      { type, item_id: id, output_index: 0, delta: text ?? args },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response: { output: [item], usage } },
    ];
  },
  "/v1/chat/completions": (id, text, args) => {
    const call = { index: 0, id, type: "function", function: { name: "work", arguments: args } };
    return [
      { id, choices: [{ index: 0, delta: text ? { content: text } : { tool_calls: [call] } }] },
      { id, choices: [{ index: 0, delta: {}, finish_reason: text ? "stop" : "tool_calls" }] },
      { id, choices: [], usage: { prompt_tokens: 9, completion_tokens: 9 } },
    ];
  },
};

let count = 0;
const server = createServer(async (request, response) => {
  let [bytes, done] = [0, runs > 1 ? 0 : count];
  for await (const chunk of request) {
    bytes += chunk.length;
    // Where runs mingle, each is as far as its request has results, and each result starts with this mark.
    if (runs > 1) done += chunk.toString("latin1").split("~").length - 1;
  }
  const text = done >= turns ? `done ${bytes}` : undefined;
  const [id, input] = [`id_${++count}`, { n: done + 1 }];
  // For a client of Anthropic's that does not stream, which costs it less.
  if (request.url.startsWith("/whole/")) {
    const content = [text ? { type: "text", text } : { type: "tool_use", id, name: "work", input }];
    const message = { id, type: "message", role: "assistant", model: "m", content, usage };
    response.writeHead(200, { "content-type": "application/json" });
    return response.end(JSON.stringify({ ...message, stop_reason: text ? "end_turn" : "tool_use" }));
  }
  const events = REPLIES[request.url](id, text, JSON.stringify(input));
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
}).listen(0, "127.0.0.1", () => console.log(server.address().port));
