import { openRpcDocument } from "belay-harness/rpc";
import { expect, test } from "vitest";
import { connect, raw, replies } from "./host.js";

test("a guard that names no tool is refused, and leaves the session free", async () => {
  const host = connect();
  await expect(host.open({ tools: ["bash"], requireApproval: ["Bash"] })).rejects.toMatchObject({
    message: expect.stringContaining('requireApproval names no tool with "Bash"'),
    data: { code: "invalid_argument" },
  });
  const subagents = [{ name: "clerk", description: "Pays", hostTools: [{ name: "pay" }] }];
  expect(await host.open({ subagents, requireApproval: ["bash", "clerk", "pay"] })).toMatchObject({ sessionId: "s" });
});

test("a parameter's obvious spellings mean the same", async () => {
  const host = connect(replies("Done"));
  await host.open({ tools: ["ls"] });
  for (const key of ["prompt", "input", "text"]) await host.call("lane/nextRun", { [key]: key });
  await host.call("lane/prompt", { message: "Go" });
  const [{ id }] = await host.call("session/getBranch");
  for (const key of ["entryId", "id", "targetId"]) {
    expect(await host.call("session/getEntry", { [key]: id })).toMatchObject({ id });
  }
  expect(await host.call("session/createLane", { lane: "side" })).toEqual({ name: "side" });
  expect(await host.call("lane/setActiveTools", { tools: ["ls"] })).toBeNull();
  expect(await host.call("lane/setThinkingLevel", { level: "high" })).toBeNull();
  await expect(host.prompt({ text: "Other" })).rejects.toThrow('"text"');
  await expect(host.call("lane/steer")).rejects.toThrow(
    "prompt: expected string or array or object, but it is missing.",
  );
});

test("a message with an integer that would be rounded is refused", async () => {
  const server = raw("lines");
  server.send('{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"clientInfo":1234567890123456789}}');
  expect(await server.end()).toMatchObject([{ id: 1, error: { message: expect.stringContaining("as a string") } }]);
});

test("an id that would be rounded is not answered as another's", async () => {
  const server = raw("lines");
  server.send('{"jsonrpc":"2.0","id":9007199254740993,"method":"initialize"}');
  expect(await server.end()).toMatchObject([{ id: null, error: { data: { code: "invalid_request" } } }]);
});

test("every method refuses a parameter that it does not have", async () => {
  const host = connect();
  const requests = openRpcDocument().methods.filter((method) => method["x-handled-by"] === "server" && method.result);
  for (const { name } of requests) await expect(host.call(name, { startAfter: 1 })).rejects.toThrow("startAfter");
});

test("serveRpc refuses an option or a default that it does not have", () => {
  expect(() => raw("lines", { extension: [] })).toThrow("extension");
  expect(() => raw("lines", { defaults: { requireAproval: true } })).toThrow("requireAproval");
});
