import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../support/mcp.js";

/** A server with one tool, `pay`. `intercept` returns true for a message that it has dealt with. */
async function serve(intercept = (_message, _response, _request): unknown => false) {
  const state = { url: "", session: "first", calls: 0, goodbyes: 0 };
  const server = createServer(async (request, response) => {
    if (request.method === "DELETE") state.goodbyes++;
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = await json(request);
    const { id, method, params } = message;
    if (!["initialize", "server/discover"].includes(method) && request.headers["mcp-session-id"] !== state.session) {
      return response.writeHead(404).end();
    }
    if (method === "tools/call") state.calls++;
    if (intercept(message, response, request)) return;
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "shop", version: "1" } },
      "tools/list": { tools: [{ name: "pay" }] },
      "tools/call": { content: [{ type: "text", text: "paid" }] },
    }[method];
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": state.session });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  state.url = `http://127.0.0.1:${server.address().port}/mcp`;
  return state;
}

test("a session that expired between calls is renewed, the call is sent once, and closing ends it", async () => {
  const server = await serve();
  const { call, close } = await connect({ shop: { url: server.url } });
  server.session = "second";
  expect(await call("shop__pay")).toMatchObject({ text: "paid", isError: false });
  expect(server.calls).toBe(1);
  server.goodbyes = 0;
  await close();
  expect(server.goodbyes).toBe(1);
});

test.each([
  ["a dropped connection", true, (response) => response.destroy()],
  ["a gateway's 502", true, (response) => response.writeHead(502).end("Bad gateway")],
  ["a page of HTML", true, (response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>")],
  ["a 429", false, (response) => response.writeHead(429).end("Slow down")],
  [
    "a reply over 64 MiB",
    true,
    (response) => response.writeHead(200, { "content-type": "text/event-stream" }).end(Buffer.alloc(65 << 20, "x")),
  ],
])("%s is an error result (uncertain: %s), and the call is never sent again", async (_, uncertain, fault) => {
  const server = await serve(({ method }, response) => method === "tools/call" && fault(response));
  const { call } = await connect({ shop: { url: server.url } }, { timeoutMs: Infinity });
  expect(await call("shop__pay")).toMatchObject({ isError: true, uncertain });
  expect(server.calls).toBe(1);
});

test.each([
  ["fails at", (response) => response.writeHead(500).end()],
  ["ignores", () => true],
])("an older server that %s the question about its version is still used", async (_, fault) => {
  const server = await serve(({ method }, response) => method === "server/discover" && fault(response));
  const { call } = await connect({ shop: { url: server.url } }, { connectTimeoutMs: 2000 });
  expect((await call("shop__pay")).text).toBe("paid");
});

test("headers are sent, and a refusal that echoes one gives a problem without it", async () => {
  const server = await serve((_, response, { headers }) => response.writeHead(401).end(`No: ${headers.authorization}`));
  const { problems } = await connect({
    shop: { url: server.url, headers: { Authorization: "Bearer hunter2hunter2" } },
  });
  expect(problems[0].message).toMatch(/HTTP 401.*No: Bearer \[hidden\].*credentials/);
});

test("a server that stalls in the middle of the handshake is given up on", async () => {
  const server = await serve(({ method }) => method === "notifications/initialized");
  const { problems } = await connect({ shop: { url: server.url } }, { connectTimeoutMs: 200 });
  expect(problems[0].message).toContain("did not answer within 0.2 s");
});
