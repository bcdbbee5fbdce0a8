import { setImmediate as nextTurn } from "node:timers/promises";
import { defineTool } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/cli.js";
import { FRAME, raw, request } from "./host.js";

const HELLO = request("last", "initialize");
const OPEN = request(1, "session/open", { sessionId: "s", hostAdapters: ["model"] });
const PROMPT = request(2, "lane/prompt", { sessionId: "s", prompt: "Go" });
const LIMIT = 64 * 1024 * 1024;
const gist = ({ id, error }) => [id, error?.code, error?.data.code];
const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;

describe.each(["headers", "lines"])("with %s", (framing) => {
  test.each([
    ["invalid JSON", '{"id":1,"params":{"apiKey":sk-secret}}', [null, -32700, "invalid_json"]],
    ["a batch", JSON.stringify([HELLO]), [null, -32600, "invalid_request"]],
    ["a number", "5", [null, -32600, "invalid_request"]],
    ["no method", { jsonrpc: "2.0", id: 1 }, [1, -32600, "invalid_request"]],
    ["no version", { id: 1, method: "initialize" }, [1, -32600, "invalid_request"]],
    ["an object as id", request({}, "initialize"), [null, -32600, "invalid_request"]],
    ["an unknown method", request(1, "constructor"), [1, -32601, "unknown_method"]],
    ["parameters by position", request(1, "lane/prompt", ["s", "Hi"]), [1, -32602, "invalid_params"]],
    ["a misspelt parameter", request(1, "session/open", { apikey: "sk-secret" }), [1, -32602, "invalid_params"]],
    ["a session that is not open", { ...PROMPT, id: 1 }, [1, -32000, "session_closed"]],
    ["brackets in a string", request(1, `"${nested(300)}`), [1, -32601, "unknown_method"]],
    [
      "201 levels after a backslash",
      `{"jsonrpc":"2.0","id":1,"method":"\\\\","params":${nested(200)}}`,
      [1, -32600, "message_too_deep"],
    ],
    [
      "201 levels",
      `{"jsonrpc":"2.0","id":1,"method":"initialize","params":${nested(200)}}`,
      [1, -32600, "message_too_deep"],
    ],
  ])("%s gets its error, which quotes no key, and the server goes on", async (_, message, error) => {
    const server = raw(framing);
    server.send(message);
    server.send(HELLO);
    const answers = await server.end();
    expect(answers.map(gist)).toEqual([error, ["last", undefined, undefined]]);
    expect(JSON.stringify(answers)).not.toContain("sk-secret");
  });

  test("a message past the limit is refused by id before it has all arrived, and skipped", async () => {
    const server = raw(framing);
    const frame = FRAME[framing](`{"jsonrpc":"2.0","id":7,"method":"x","params":"${"x".repeat(LIMIT)}"}`);
    server.input.write(frame.subarray(0, -5));
    await eventually(() => expect(server.messages().map(gist)).toEqual([[7, -32600, "message_too_large"]]));
    server.input.write(frame.subarray(-5));
    server.send(HELLO);
    expect((await server.end()).map(({ id }) => id)).toEqual([7, "last"]);
  });

  test("a host that starts in the other framing is told so in its own, and the server stops", async () => {
    const [server, other] = [raw(framing), framing === "lines" ? "headers" : "lines"];
    server.input.write(FRAME[other](JSON.stringify(HELLO)).subarray(0, -1));
    await expect(server.server.closed).rejects.toThrow("--framing lines");
    expect(server.messages(other)).toMatchObject([{ error: { data: { code: "wrong_framing" } } }]);
  });

  test("a byte-order mark, blank lines and CRLF change nothing", async () => {
    const server = raw(framing);
    const body = JSON.stringify(HELLO);
    const headers = `content-type: application/json\ncontent-length:${body.length}\n\n`;
    server.input.write(`\ufeff${framing === "lines" ? "" : headers}${body}\r\n\r\n`);
    server.input.write(FRAME[framing](body).toString().trimEnd());
    expect((await server.end()).map(({ result }) => result.protocolVersion)).toEqual([1, 1]);
  });

  test.each([
    ["invalid JSON", (id) => `{"jsonrpc":"2.0","id":${id},"result":{"content":NaN}}`],
    ["no result", (id) => `{"jsonrpc":"2.0","id":${id}}`],
    ["an error that is no object", (id) => `{"jsonrpc":"2.0","id":${id},"error":"boom"}`],
    ["too many levels", (id) => `{"jsonrpc":"2.0","id":${id},"result":${nested(300)}}`],
  ])("a tool's answer with %s is uncertain, and does not hang the run", async (_, answer) => {
    const model = scriptedModel([{ toolCalls: [{ name: "pay" }] }, "Done"]);
    const server = raw(framing, { extensions: [(harness) => harness.setModel(model)] });
    server.send({ ...OPEN, params: { ...OPEN.params, hostTools: [{ name: "pay" }] } });
    server.send(PROMPT);
    const find = (wanted) => eventually(() => server.messages().find(wanted) ?? expect.fail("Not yet"));
    server.send(answer((await find(({ method }) => method === "tool/execute")).id));
    expect((await find(({ id }) => id === 2)).result).toMatchObject({ text: "Done", uncertain: [{ toolName: "pay" }] });
  });

  test("whatever comes between them and however the bytes are cut, every sound request is answered", async () => {
    const methods = fc.constantFrom("$/cancelRequest", "$/progress", "tool/update", "shell/output", "lane/steer");
    const fields = { jsonrpc: fc.constant("2.0"), id: fc.jsonValue(), method: methods, params: fc.jsonValue() };
    const envelope = fc.record(
      { ...fields, result: fc.jsonValue(), error: fc.jsonValue() },
      { requiredKeys: ["jsonrpc"] },
    );
    const junk = fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes));
    const noise = fc.oneof(
      fc.oneof(fc.json(), envelope.map(JSON.stringify), junk).map(FRAME[framing]),
      junk.map(FRAME.lines),
    );
    const script = fc.array(fc.tuple(noise, fc.string({ unit: "binary" })), { maxLength: 8 });
    const check = async (steps, size) => {
      const server = raw(framing);
      const ids = ["first", ...steps.map(([, text], at) => `sound ${at} ${text}\u2028`)];
      const sound = ids.map((id) => FRAME[framing](JSON.stringify(request(id, "initialize"))));
      const bytes = Buffer.concat([sound[0], ...steps.flatMap(([before], at) => [before, sound[at + 1]])]);
      for (let at = 0; at < bytes.length; at += size) server.input.write(bytes.subarray(at, at + size));
      const answers = await server.end();
      expect(answers.filter(({ result }) => result).map(({ id }) => id)).toEqual(ids);
      expect(answers.filter(({ error }) => error?.code === -32603)).toEqual([]);
    };
    await fc.assert(fc.asyncProperty(script, fc.integer({ min: 1, max: 200 }), check), { seed: 4, numRuns: 150 });
  });
});

test("a huge Content-Length is refused at its header", async () => {
  const server = raw("headers");
  server.input.write("Content-Length: 99999999999\r\n\r\n");
  await eventually(() => expect(server.messages()[0].error.message).toContain("64 MiB"));
  expect(await server.end()).toHaveLength(1);
});

test("a length in characters, a stray line and a cut-off body are each named, and later messages are read", async () => {
  const server = raw("headers");
  const body = JSON.stringify(request(1, "initialize", { clientInfo: "éé" }));
  server.input.write(`Content-Length: ${body.length}\r\n\r\n${body}`);
  server.send(HELLO);
  server.input.write("hello\n{}\nContent-Length: 50\r\n\r\n{");
  const codes = (await server.end()).map(({ error }) => error?.data.code);
  expect(codes).toEqual(["invalid_json", undefined, "bad_frame", "bad_frame", "bad_frame"]);
});

test("requests with one id are each answered, and a notification is run but not answered", async () => {
  const server = raw("lines");
  server.send({ ...OPEN, id: undefined });
  for (const _ of [1, 2]) server.send(request(1, "session/lanes", { sessionId: "s" }));
  expect((await server.end()).map(({ result }) => result)).toEqual([["main"], ["main"]]);
});

describe("a host that is slow", () => {
  const serve = (model, tools = []) => {
    const server = raw("lines", { tools, extensions: [(harness) => harness.setModel(model)] });
    server.send(OPEN);
    return server;
  };
  const turns = async (count) => {
    for (let turn = 0; turn < count; turn++) await nextTurn();
  };

  test("gets deltas merged, whole and in order", async () => {
    const pieces = Array.from({ length: 20_000 }, (_, at) => ({
      type: at < 5000 ? "thinking_delta" : "text_delta",
      delta: `${at} `,
    }));
    const server = serve(
      scriptedModel((_, ctx) => {
        for (const piece of pieces) ctx.update(piece);
        return { toolCalls: [{ name: "none" }] };
      }),
    );
    server.send({ ...PROMPT, params: { ...PROMPT.params, budget: { turns: 1 } } });
    const deltas = (await server.end()).flatMap(({ params }) => params?.event.assistantMessageEvent ?? []);
    const sent = deltas.filter(({ type }) => type !== "toolcall_delta");
    const joined = (from, to) => pieces.slice(from, to).reduce((text, { delta }) => text + delta, "");
    expect(sent).toEqual([
      { type: "thinking_delta", delta: joined(0, 5000) },
      { type: "text_delta", delta: joined(5000) },
    ]);
  });

  test("holds back runs, requests and progress until it reads, and then misses nothing that is stored", async () => {
    let calls = 0;
    const execute = (_, ctx) => {
      for (let update = 0; update < 20; update++) ctx.update("p".repeat(200_000));
      return String(++calls).padEnd(30_000);
    };
    const big = defineTool({ name: "big", description: "", parameters: { type: "object" }, execute });
    const model = scriptedModel(() => (calls < 6 ? { toolCalls: [{ name: "big" }] } : "Done"));
    const server = serve(model, [big]);
    server.output.pause();
    server.send(PROMPT);
    await eventually(() => expect(server.output.writableLength).toBeGreaterThan(4e6));
    await turns(100);
    const held = [calls, server.output.writableLength];
    for (let id = 10; id < 110; id++) server.send(request(id, "session/lanes", { sessionId: "s" }));
    await turns(500);
    expect([calls, server.output.writableLength]).toEqual(held);
    expect(server.output.writableLength).toBeLessThan(5e6);

    let answered = false;
    server.output.on("data", (chunk) => (answered ||= chunk.includes('"id":2,"result"'))).resume();
    await eventually(() => expect(answered).toBe(true));
    const messages = await server.end();
    expect(messages.filter(({ params }) => params?.event.type === "tool_end")).toHaveLength(6);
    expect(messages.filter(({ id }) => id >= 10)).toHaveLength(100);
  });

  test("is no longer read once its unanswered requests reach the limit", async () => {
    const server = raw("lines");
    server.output.pause();
    const frame = FRAME.lines(JSON.stringify(request("i".repeat(5e6), "initialize")));
    server.input.write(frame);
    await eventually(() => expect(server.output.writableLength).toBeGreaterThan(4e6));
    for (let sent = 0; sent < 15; sent++) server.input.write(frame);
    await eventually(() => expect(server.input.isPaused()).toBe(true));
    expect(server.output.writableLength).toBeLessThan(6e6);
  });
});
