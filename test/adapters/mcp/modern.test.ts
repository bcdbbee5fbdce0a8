import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../support/mcp.js";
import { modernServer } from "../../support/mcp-modern-server.mjs";

async function overHttp() {
  const shop = { announce: () => handler.notify.toolsChanged() };
  const handler = createMcpHandler(() => modernServer(shop), { legacy: "reject" });
  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const answer = await handler.fetch(new Request(url, { method, headers, body, duplex: "half" }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    await pipeline(answer.body ?? [], response).catch(() => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  return { url, shop, server };
}

test.each([
  ["stdio", () => ({ command: process.execPath, args: ["test/support/mcp-modern-server.mjs", "stdio"] })],
  ["HTTP", async () => ({ url: (await overHttp()).url })],
])("over %s, a server that speaks only 2026-07-28 gives its tools, instructions and changes", async (_, entry) => {
  const { call, mcp } = await connect({ shop: await entry() });
  expect(mcp.problems).toEqual([]);
  expect(mcp.instructions).toMatch(/"shop".*Unlock before a refund\.$/s);
  expect((await call("shop__find", { region: "Zürich" })).text).toBe("found in Zürich");

  const changed = new Promise((resolve) => mcp.subscribe(resolve));
  await call("shop__unlock");
  await changed;
  expect((await call("shop__refund")).text).toBe("refunded");
});

test("a change is noticed though it came while the server's stream was down", async () => {
  const { url, shop, server } = await overHttp();
  const { tool } = await connect({ shop: { url } });
  server.closeAllConnections();
  shop.unlocked = true;
  await vi.waitFor(() => expect(tool("shop__refund")).toBeDefined(), 20_000);
});
