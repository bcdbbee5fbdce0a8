import { describe, expect, test } from "vitest";
import { getModel } from "../../../src/adapters/models/get-model.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { context, request, served, tool } from "./fixtures.js";

describe.each([
  ["anthropic", "claude-sonnet-4-5", 0.00225],
  ["openai", "gpt-4o", 0.0035],
])("%s", (provider, id, cost) => {
  async function submitted(script, more) {
    const { server, model } = await served(provider, script, { id });
    const handle = JSON.parse(JSON.stringify(unwrap(await model.deferred.submit(request(more), context()))));
    // Another model object, as in another process.
    const { deferred } = getModel(provider, id, { baseURL: server.baseURL, apiKey: server.apiKey });
    return { server, handle, deferred, poll: async () => unwrap(await deferred.poll(handle, context())) };
  }

  test("a stored handle is pending, then gives the reply at the deferred price", async () => {
    const usage = { input: 1000, output: 100 };
    const script = ({ tools }) => ({ text: "Later", toolCalls: [{ name: tools[0], args: { a: 1 } }], usage });
    const { server, poll } = await submitted(script, { tools: [tool("files.read")] });
    expect(await poll()).toEqual({ status: "pending" });
    server.finishJobs();
    const content = [{ text: "Later" }, { name: "files.read", args: { a: 1 } }];
    expect(await poll()).toMatchObject({
      status: "done",
      reply: { content, usage: { ...usage, cost: expect.closeTo(cost, 10) } },
    });
  });

  test("a cancelled request has failed for good", async () => {
    const { handle, deferred, poll } = await submitted(["Never"]);
    unwrap(await deferred.cancel(handle, context()));
    expect(await poll()).toMatchObject({
      status: "failed",
      failure: { kind: "fatal", message: expect.stringMatching(/cancel/) },
    });
  });

  test("a request that failed is classified", async () => {
    const { server, poll } = await submitted([{ status: 400, error: "prompt is too long" }]);
    server.finishJobs();
    expect(await poll()).toMatchObject({ status: "failed", failure: { kind: "overflow" } });
  });

  test("a request that the provider has forgotten has failed, but an outage leaves the handle good", async () => {
    const { server, handle, deferred, poll } = await submitted(["Lost"]);
    server.jobs.length = 0;
    expect(await poll()).toMatchObject({ status: "failed", failure: { message: expect.stringMatching(/no longer/) } });
    await server.close();
    expect((await deferred.poll(handle, context())).error.kind).toBe("transient");
  });

  test("a handle of another shape is refused", async () => {
    const { deferred } = await submitted(["Any"]);
    expect((await deferred.poll({ id: "../models", toolNames: [] }, context())).error.message).toContain("handle");
  });
});

test("a compatible server takes no deferred requests", async () => {
  expect((await served("openai-compatible", [])).model.deferred).toBeUndefined();
});
