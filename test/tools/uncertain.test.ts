import { expect, it } from "vitest";
import {
  AgentHarness,
  ExecutionError,
  err,
  FileError,
  memoryEnv,
  memoryStorage,
  Session,
} from "../../src/entry/core.js";
import { scriptedModel } from "../../src/entry/testing.js";
import { builtinTools } from "../../src/entry/tools.js";

/** The outcome of a run in which the model makes these calls, one after another. */
async function run(env, ...calls) {
  const model = scriptedModel([...calls.map(([name, args]) => ({ toolCalls: [{ name, args }] })), "Done"]);
  const session = await Session.open(memoryStorage(), "s");
  const { harness } = await AgentHarness.create({ session, model, tools: builtinTools(env) });
  return harness.prompt("Go").finally(() => harness.close());
}

const failing = (method, error) => ({ ...memoryEnv(), [method]: async () => err(error) });
const write = ["write", { path: "a", content: "x" }];
const bash = ["bash", { command: "migrate" }];

it.each([
  ["an edit with no match", memoryEnv({ files: { a: "x" } }), ["edit", { path: "a", oldText: "y", newText: "z" }]],
  ["an edit of no file", memoryEnv(), ["edit", { path: "a", oldText: "y", newText: "z" }]],
  ["a refused path", memoryEnv(), ["write", { path: "../a", content: "x" }]],
  ["a directory's name", memoryEnv(), ["write", { path: "a/", content: "x" }]],
  ["a refused write", failing("writeFile", new FileError("permission_denied", "No.")), write],
  ["a command that cannot start", failing("exec", new ExecutionError("spawn_failed", "No.")), bash],
  ["a failing exit status", memoryEnv(), bash],
])("%s leaves no doubt, and may be repeated", async (_, env, call) => {
  const outcome = await run(env, call, call);
  expect(outcome.status).toBe("completed");
  expect(outcome.uncertain ?? []).toEqual([]);
});

it.each([
  ["a write whose answer was lost", failing("writeFile", new FileError("io_failed", "Lost.")), write],
  ["a command whose shell was lost", failing("exec", new ExecutionError("exec_failed", "Lost.")), bash],
])("the repeat of %s waits for approval", async (_, env, call) => {
  expect(await run(env, call, call)).toMatchObject({ status: "suspended", pending: [{ toolName: call[0] }] });
});

it("a repeat is known, and shown, by its arguments as they are mended", async () => {
  const env = failing("exec", new ExecutionError("exec_failed", "Lost."));
  const outcome = await run(env, ["bash", { command: "x", timeout: null }], ["bash", { command: "x", timeout: "2" }]);
  expect(outcome.pending[0].args).toEqual({ command: "x", timeout: 2 });
});

it("the repeat of a command that timed out waits for approval, whatever its timeout and outer spaces", async () => {
  const env = memoryEnv({ exec: () => new Promise(() => {}) });
  const again = { command: " migrate\n", timeout: 0.02 };
  const outcome = await run(env, ["bash", { command: "migrate", timeout: 0.01 }], ["bash", again]);
  expect(outcome).toMatchObject({ status: "suspended", pending: [{ args: again }] });
});
