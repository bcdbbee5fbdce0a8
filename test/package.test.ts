import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { describe, expect, onTestFinished, test } from "vitest";
import { launchBrowser, noBrowser } from "./support/browser.js";
import { scratchDir } from "./support/rig.js";

const root = join(import.meta.dirname, "..");
const read = (file) => readFileSync(join(root, file), "utf8");

test("the lockfiles name no registry, and pin the SQLite driver that Node 20 can load", () => {
  expect(read("package-lock.json") + read("bench/package-lock.json")).not.toContain('"resolved"');
  expect(JSON.parse(read("package-lock.json")).packages["node_modules/better-sqlite3"].version).toMatch(/^12\./);
});

test("importing the package and running an agent loads no library", () => {
  const hook = join(scratchDir(), "hook.mjs");
  writeFileSync(
    hook,
    'export const resolve = async (s, c, next) => { const r = await next(s, c); if (r.url.includes("node_modules")) throw new Error(s); return r; };',
  );
  const program = `
    import { register } from "node:module";
    import { pathToFileURL } from "node:url";
    register(pathToFileURL(${JSON.stringify(hook)}));
    const { createAgentSession, memoryStorage } = await import("belay-harness");
    const { scriptedModel } = await import("belay-harness/testing");
    const { session } = await createAgentSession({ model: scriptedModel(["Hello."]), storage: memoryStorage(), discover: false });
    console.log((await session.prompt("Hi")).text);`;
  expect(execFileSync(process.execPath, ["--input-type=module", "-e", program], { cwd: root, encoding: "utf8" })).toBe(
    "Hello.\n",
  );
});

describe.skipIf(noBrowser)("in a browser", () => {
  test("/core bundles, and runs an agent with a tool", { timeout: 60_000 }, async () => {
    const contents = `
      import { AgentHarness, memoryStorage, ok, Session, textOf } from "belay-harness/core";
      const call = { type: "toolCall", name: "double", args: { n: 21 } };
      const generate = async ({ messages }) => {
        const content = messages.length === 1 ? [call] : [{ type: "text", text: "It is " + textOf(messages.at(-1).content) }];
        return ok({ content, stopReason: "stop" });
      };
      const tools = [{ name: "double", description: "", parameters: { required: ["n"] }, execute: ({ n }) => 2 * n }];
      globalThis.answer = Session.open(memoryStorage())
        .then((session) => AgentHarness.create({ session, tools, model: { provider: "page", id: "page", generate } }))
        .then(({ harness }) => harness.prompt("Double 21"));`;
    const { outputFiles } = await build({
      stdin: { contents, resolveDir: root },
      bundle: true,
      platform: "browser",
      write: false,
    });
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.addScriptTag({ content: outputFiles[0].text });
    expect(await page.evaluate("answer")).toMatchObject({ status: "completed", text: "It is 42" });
  });
});
