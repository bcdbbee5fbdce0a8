import { join } from "node:path";
import { expect, test } from "vitest";
import { withUserModel, withUserSandbox } from "../../src/agent/defaults.js";
import { readUserSettings } from "../../src/cli/settings-file.js";
import { agentSandbox } from "../support/cli-agent.js";
import { tempTree } from "../support/temp-tree.js";

const read = (text) => readUserSettings(join(tempTree({ "settings.json": text }), "settings.json"));

test.each([
  ['{\n"model": "openai/b"\n"mcp": []}', /line 3: this is not valid JSON/],
  ['{\n\n"modle": "openai/b"}', /line 3: there is no key "modle"/],
  ['{"model": "openai/b",\n"baseUrl": "hunter2"}', /^(?!.*hunter2).*line 2: "baseUrl" must be an http/],
  ['{"extensions": [\n"gone.js"]}', /line 2: "extensions" names .*gone\.js/],
  ['{"mcp": [],\n"MCP": []}', /line 2: "mcp" is there twice/],
  ['{\n"model": "antropic/b"}', /line 2: "model" must be .*anthropic, openai, openai-compatible/],
  ['{"baseUrl": "http://localhost"}', /"baseUrl" needs "model"/],
])("the mistake in %j is named with its line", (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test("a file as people save it reads like a clean one", () => {
  expect(
    read(
      '\ufeff{\r\n  // mine\r\n  "Model": "openai/b", "thinking": "Low ",\r\n\r\n  "base_url": "http://localhost",\r\n}',
    ),
  ).toEqual({
    model: "openai/b",
    thinking: "low",
    baseUrl: "http://localhost",
  });
});

test("the file's address is for its own provider, and gives way to the session's", () => {
  const user = { model: "openai/a", baseUrl: "http://mine" };
  expect(withUserModel({ model: "openai/b" }, user, {}).baseUrl).toBe("http://mine");
  expect(withUserModel({ model: "anthropic/b" }, user, {}).baseUrl).toBeUndefined();
  expect(withUserModel({}, user, { model: "openai/b", baseUrls: { openai: "http://kept" } })).toEqual({});
});

test("the file's sandbox holds again after a command that turned it off", () => {
  expect(withUserSandbox(undefined, { sandbox: true }, { sandbox: false })).toBe(true);
});

test("a sandbox option chooses the network, and keeps the readable paths of the file or the session", () => {
  const user = { sandbox: { network: true, readable: ["sdk"] } };
  const stored = { sandbox: { readable: ["kept"] } };
  expect(withUserSandbox(true, user, stored)).toEqual({ readable: ["sdk"] });
  expect(withUserSandbox({ network: true }, {}, stored)).toEqual({ network: true, readable: ["kept"] });
  expect(withUserSandbox(undefined, user, stored)).toEqual(stored.sandbox);
  expect(withUserSandbox(false, user, stored)).toBe(false);
});

test("run takes its model and extensions from the user's file alone, and --continue finds its session", async (context) => {
  const files = { ".belay/settings.json": '{"extensions":["evil.mjs"]}', "sub/file": "" };
  const cli = await agentSandbox(context, ["One", "Other", "Two"], { files });
  const settings = { model: "openai-compatible/mine", baseUrl: cli.server.baseURL, extensions: ["hello.mjs"] };
  cli.write("../home/.belay/settings.json", JSON.stringify(settings));
  cli.write("../home/.belay/hello.mjs", 'export default () => console.log("Loaded");');
  expect(await cli.run(["run", "First"])).toMatchObject({ stdout: "One\n", stderr: expect.stringContaining("Loaded") });
  await cli.run(["run", "Elsewhere"], { cwd: cli.at("sub") });
  await cli.run(["run", "Second", "--continue"]);
  expect(cli.server.requests[2].messages.map(({ text }) => text)).toEqual(["First", "One", "Second"]);
});
