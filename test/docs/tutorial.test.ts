import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createAgentSession, memoryStorage, Session } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { providerServer } from "../support/provider-server.js";
import { call, calls, lines, rig, scratchDir, spyTool } from "../support/rig.js";
import { stepByStep, withChoices, withDefaults, withHooks, withLanes } from "./tutorial.js";

async function provider(script) {
  const [server, home] = [await providerServer(script), scratchDir()];
  const env = { ANTHROPIC_API_KEY: server.apiKey, ANTHROPIC_BASE_URL: server.baseURL, HOME: home, BELAY_HOME: "" };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs() && server.close());
  return { server, home };
}

const parts = async () => ({
  session: await Session.open(memoryStorage()),
  models: [],
  model: scriptedModel(["hi"]),
  tools: [],
});

test("with no options, a session streams from the environment's model, only reads, and rejects on failure", async () => {
  const { server, home } = await provider([{ text: ["Hel", "lo"] }, { status: 401, error: "bad key" }]);
  const deltas = [];
  const session = await withDefaults((delta) => deltas.push(delta));
  expect([deltas, server.requests[0].tools]).toEqual([
    ["Hel", "lo"],
    ["read", "grep", "find", "ls"],
  ]);
  expect(existsSync(join(home, ".belay/sessions.db"))).toBe(true);
  await expect(session.prompt("Again.")).rejects.toMatchObject({ name: "AgentHarnessError", code: "provider_failed" });
  await session.close();
});

test("with choices, the named tools run unasked in the named directory, with no key and no way into the store", async () => {
  const script = [
    calls(["bash", { command: "echo key=$ANTHROPIC_API_KEY; ls" }], ["read", { path: "agent/sessions.db" }]),
    "Ran.",
  ];
  const { server } = await provider(script);
  const cwd = scratchDir();
  writeFileSync(join(cwd, "AGENTS.md"), "Use tabs.");
  const { session, outcome } = await withChoices(cwd, join(cwd, "agent"));
  await session.close();
  expect([outcome.text, server.requests[0].system]).toEqual(["Ran.", expect.stringContaining("Use tabs.")]);
  expect(JSON.stringify(server.requests[1].messages)).toMatch(/key=\\n.*AGENTS\.md/);
  expect(JSON.stringify(server.requests[1].messages)).not.toContain("SQLite format");
});

test("a lane is made for a thread, beside main", async () => {
  const { suspended, outcomes } = await withLanes(await parts(), "17.5", null);
  expect([suspended, outcomes.map((outcome) => outcome.text)]).toEqual([[], ["hi", "hi"]]);
});

test("hooks block a tool and add to the prompt", async () => {
  const r = rig([call("bash"), "ok"], { tools: [spyTool("bash")], extensions: [withHooks] });
  await (await r.open()).prompt("go");
  expect(lines(r.requests[1].messages)).toEqual([
    "user: go",
    "user: Be brief.",
    "assistant: (bash)",
    expect.stringMatching(/^error.*No shell/),
  ]);
});

test("manual drive goes one action at a time", async () => {
  expect(await stepByStep(await parts())).toEqual(["provider_request"]);
});

test("a session names a missing key or directory, and a bad skill does not stop it", async () => {
  const cwd = scratchDir();
  await provider([]);
  for (const name of ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]) vi.stubEnv(name, "");
  await expect(createAgentSession()).rejects.toThrow(/ANTHROPIC_API_KEY/);
  const options = { model: scriptedModel([]), storage: memoryStorage() };
  await expect(createAgentSession({ ...options, cwd: join(cwd, "nope") })).rejects.toThrow(/nope is not a directory/);
  mkdirSync(join(cwd, ".belay/skills/bad"), { recursive: true });
  writeFileSync(join(cwd, ".belay/skills/bad/SKILL.md"), "No frontmatter.");
  expect((await createAgentSession({ ...options, cwd })).problems).toMatchObject([
    { message: expect.stringContaining("frontmatter") },
  ]);
});
