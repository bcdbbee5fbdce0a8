/** A host on the stock vscode-jsonrpc client, with a server in this process. */
import { PassThrough } from "node:stream";
import { textOf } from "belay-harness";
import { serveRpc } from "belay-harness/rpc";
import { onTestFinished } from "vitest";
import { createMessageConnection, StreamMessageReader, StreamMessageWriter } from "vscode-jsonrpc/node";

/** `answers` holds a function for each method that the server may call. */
export function connect(answers = {}, options = {}) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const server = serveRpc({ input, output, ...options, defaults: { store: "memory", ...options.defaults } });
  const reader = new StreamMessageReader(output);
  reader.partialMessageTimeout = 0;
  const connection = createMessageConnection(reader, new StreamMessageWriter(input));
  const [events, watched, asked] = [[], [], []];
  connection.onNotification("event", ({ event }) => void events.push(event));
  connection.onNotification("watch/event", ({ event }) => void watched.push(event));
  connection.onRequest((method, params, token) => {
    asked.push({ method, ...params });
    return answers[method](params, token);
  });
  connection.listen();
  onTestFinished(async () => {
    output.resume();
    await server.close();
    connection.dispose();
  });
  const call = (method, params = {}, ...token) =>
    connection.sendRequest(method, { sessionId: "s", ...params }, ...token);
  return {
    ...{ server, input, output, connection, answers, events, watched, call },
    asked: (method) => asked.filter((request) => request.method === method),
    open: (params = {}) => call("session/open", { hostAdapters: ["model"], ...params }),
    prompt: (params = {}, ...token) => call("lane/prompt", { prompt: "Go", ...params }, ...token),
    async results() {
      const { messages } = await call("session/buildContext");
      return messages.filter(({ role }) => role === "toolResult").map(({ content }) => textOf(content));
    },
  };
}

/** Answers `model/generate` from a list, in which `[name, args]` is a call. */
export const replies = (...list) => ({
  "model/generate"({ request }) {
    const reply = list[request.messages.filter(({ role }) => role === "assistant").length];
    return Array.isArray(reply) ? { toolCalls: [{ name: reply[0], args: reply[1] }] } : reply;
  },
});

export const request = (id, method, params = {}) => ({ jsonrpc: "2.0", id, method, params });

export const FRAME = {
  lines: (body) => Buffer.concat([Buffer.from(body), Buffer.from("\n")]),
  headers: (body) =>
    Buffer.concat([Buffer.from(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n`), Buffer.from(body)]),
};

/** The messages in some output, which must hold nothing else. */
export function unframe(framing, bytes) {
  const messages = [];
  for (let rest = Buffer.from(bytes); rest.length > 0; ) {
    const [header, length] =
      framing === "lines"
        ? ["", rest.indexOf("\n") + 1]
        : /^Content-Length: (\d+)\r\n\r\n/.exec(rest.toString("latin1", 0, 40));
    messages.push(JSON.parse(rest.toString("utf8", header.length, header.length + Number(length))));
    rest = rest.subarray(header.length + Number(length));
  }
  return messages;
}

/** A server that is fed bytes. */
export function raw(framing, options = {}) {
  const [input, output, chunks] = [new PassThrough(), new PassThrough(), []];
  const server = serveRpc({ input, output, framing, defaults: { store: "memory" }, ...options });
  output.on("data", (chunk) => chunks.push(chunk));
  const messages = (as = framing) => unframe(as, Buffer.concat(chunks));
  onTestFinished(() => {
    output.resume();
    return server.close().catch(() => {});
  });
  return {
    ...{ server, input, output, messages },
    send: (message) => input.write(FRAME[framing](typeof message === "string" ? message : JSON.stringify(message))),
    async end() {
      input.end();
      await server.closed;
      return messages();
    },
  };
}
