import { join } from "node:path";
import { serve } from "@hono/node-server";
import { getModel } from "belay-harness";
import { modelProxy } from "belay-harness/http";
import { build } from "esbuild";
import { Hono } from "hono";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { launchBrowser, noBrowser } from "../support/browser.js";
import { sandbox } from "../support/cli.js";
import { providerServer } from "../support/provider-server.js";

describe.skipIf(noBrowser)("in Chromium", { timeout: 120_000 }, () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  beforeAll(async () => (browser = await launchBrowser()));
  afterAll(() => browser.close());

  async function listen({ onTestFinished }, app) {
    const { server, port } = await new Promise((resolve) => {
      const options = { fetch: app.fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false };
      const server = serve(options, ({ port }) => resolve({ server, port }));
    });
    onTestFinished(() => void server.close().closeAllConnections());
    return `http://127.0.0.1:${port}`;
  }

  test("a harness completes a run with a tool through the model proxy, and never sees the key", async (context) => {
    const provider = await providerServer([{ toolCalls: [{ name: "title", args: {} }] }, "It is about kettles."]);
    context.onTestFinished(() => provider.close());
    const model = getModel("anthropic", "any-id", { baseURL: provider.baseURL, apiKey: provider.apiKey });
    const contents = `
      import { AgentHarness, memoryStorage, proxyModel, Session } from "belay-harness/core";
      const tools = [{ name: "title", description: "", parameters: { type: "object" }, execute: () => document.title }];
      globalThis.answer = Session.open(memoryStorage())
        .then((session) => AgentHarness.create({ session, tools, model: proxyModel("/model") }))
        .then(({ harness }) => harness.prompt("What is this page?"));`;
    const resolveDir = join(import.meta.dirname, "../..");
    const { outputFiles } = await build({ stdin: { contents, resolveDir }, bundle: true, write: false });
    const proxy = modelProxy({ model, authorize: () => true });
    const served = [];
    const app = new Hono()
      .get("/", (c) => c.html("<title>Kettles</title>"))
      .all("/model", async (c) => {
        const response = await proxy(c.req.raw);
        served.push(response.clone().text());
        return response;
      });
    const page = await browser.newPage();
    await page.goto(await listen(context, app));
    await page.addScriptTag({ content: outputFiles[0].text });
    expect(await page.evaluate("answer")).toMatchObject({ status: "completed", text: "It is about kettles." });
    expect(JSON.stringify(provider.requests.at(-1).body)).toContain("Kettles");
    expect((await Promise.all(served)).join()).not.toContain(provider.apiKey);
  });

  test("belay serve's link signs the browser in, and a page on another port cannot use that", async (context) => {
    const app = join(import.meta.dirname, "../pool/app.mjs");
    const cli = sandbox(context);
    const [link, url] = await cli.start(["serve", "--port", "0", "--app", app]).until(/(http:\S+)\/\?token=\S+/);
    const page = await browser.newPage();
    expect((await page.goto(`${url}/sessions`)).status()).toBe(401);
    expect((await page.goto(link)).status()).toBe(200);
    expect(page.url()).not.toContain("token");
    const prompt = ([url, init]) =>
      fetch(url, { method: "POST", body: '{"prompt":"Hi"}', ...init }).then((r) => r.status);
    expect(await page.evaluate(prompt, ["/sessions/own/prompt"])).toBe(202);

    await page.goto(
      await listen(
        context,
        new Hono().get("/", (c) => c.html("Another site")),
      ),
    );
    await page.evaluate(prompt, [`${url}/sessions/forged/prompt`, { mode: "no-cors", credentials: "include" }]);
    const { sessions } = await (await page.goto(`${url}/sessions`)).json();
    expect(sessions).toMatchObject([{ id: "own" }]);
  });
});
