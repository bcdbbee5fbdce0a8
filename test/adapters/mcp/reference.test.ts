import { expect, onTestFinished, test, vi } from "vitest";
import { connect, referenceServer, serveReference } from "../../support/mcp.js";

test("over stdio, the reference server's text, images, resources, structure, progress and tasks arrive", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "provider-key");
  vi.stubEnv("PGPASSWORD", "store-password");
  vi.stubEnv("WANTED", "asked-for");
  onTestFinished(() => void vi.unstubAllEnvs());
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the file's own syntax
  const { call, problems, instructions } = await connect({ ref: { ...referenceServer, env: { GIVEN: "${WANTED}" } } });
  expect(problems).toEqual([]);
  expect(instructions).toMatch(/^Instructions from the MCP server "ref".*Everything/s);
  const task = call("ref__simulate-research-query", { topic: "knots" });

  expect(await call("ref__echo", { message: "héllo\u2028😀" })).toMatchObject({
    text: "Echo: héllo\u2028😀",
    isError: false,
  });
  expect(await call("ref__get-sum", { a: "one" })).toMatchObject({ isError: true });
  expect((await call("ref__get-tiny-image")).content).toContainEqual({
    type: "image",
    mimeType: "image/png",
    data: expect.stringMatching(/^iVBOR/),
  });
  expect((await call("ref__get-resource-reference")).text).toMatch(/\[Resource demo:.*\]\nResource 1/);
  expect((await call("ref__get-resource-links", { count: 1 })).text).toContain("[Link to demo:");
  const weather = await call("ref__get-structured-content", { location: "Chicago" });
  expect(JSON.parse(weather.text)).toHaveProperty("temperature");

  const update = vi.fn();
  await call("ref__trigger-long-running-operation", { duration: 0.06, steps: 3 }, { update });
  expect(update).toHaveBeenCalledWith({ progress: 1, total: 3 });

  const env = JSON.parse((await call("ref__get-env")).text);
  expect(env).toMatchObject({ GIVEN: "asked-for", PATH: process.env.PATH });
  expect(JSON.stringify(env)).not.toMatch(/provider-key|store-password/);
  expect((await task).text).toContain("Research Report: knots");
});

test.each([
  ["streamableHttp", "http"],
  ["sse", "sse"],
] as const)("over %s, a server's death mid-call is uncertain, and calls work once it is back", async (kind, type) => {
  const server = await serveReference(kind);
  const { call, problems } = await connect({ ref: { type, url: server.url } }, { timeoutMs: 600_000 });
  expect(problems).toEqual([]);
  expect((await call("ref__get-sum", { a: 2, b: 3 })).text).toContain("5");

  const long = { duration: 100, steps: 2000 };
  expect(await call("ref__trigger-long-running-operation", long, { update: server.kill })).toMatchObject({
    isError: true,
    uncertain: true,
  });
  await server.kill();
  expect(await call("ref__echo", { message: "down" })).toMatchObject({
    uncertain: false,
    text: expect.stringContaining("ECONNREFUSED"),
  });

  await serveReference(kind, server.port);
  expect((await call("ref__echo", { message: "back" })).text).toBe("Echo: back");
});
