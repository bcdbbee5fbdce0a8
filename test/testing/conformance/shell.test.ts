import { describe, expect, it, onTestFinished } from "vitest";
import { memoryEnv } from "../../../src/adapters/env/memory.js";
import { ExecutionError, err } from "../../../src/core/ports/index.js";
import { shellConformance } from "../../../src/testing/conformance/shell.js";
import { project } from "../../support/project.js";

describe("nodeEnv", () => {
  for (const { name, run } of shellConformance(() => project().env)) it(name, run);
});

describe("memoryEnv, whose script passes commands on to a real shell", () => {
  const make = () => {
    const { env } = project();
    return memoryEnv({
      async exec(command, { signal, print }) {
        const result = await env.exec(command, { signal, onOutput: print });
        return result.ok ? result.value : {};
      },
    });
  };
  for (const { name, run } of shellConformance(make)) it(name, run);
});

it.each([
  ["drops errors", "delivers output", (env, command, options) => env.exec(`exec 2>/dev/null; ${command}`, options)],
  [
    "takes a failing status for an error",
    "returns a failing",
    async () => err(new ExecutionError("spawn_failed", "exit 3")),
  ],
  ["cuts output", "keeps characters", (env, command, options) => env.exec(`${command} | head -c 65536`, options)],
  ["feeds input", "gives a command", (env, command, options) => env.exec(`echo input | ${command}`, options)],
  ["ignores the signal", "starts nothing", (env, command, { onOutput }) => env.exec(command, { onOutput })],
  [
    "waits for children",
    "returns when the shell",
    (env, command, options) => env.exec(`${command}; wait`, { ...options, timeoutMs: 100 }),
  ],
  [
    "leaves the command running",
    "streams output",
    (env, command, { signal, onOutput }) => {
      if (!signal) return env.exec(command, { onOutput });
      const later = new AbortController();
      const running = env.exec(command, { onOutput, signal: later.signal });
      onTestFinished(() => {
        later.abort();
        return running;
      });
      return new Promise((resolve) => {
        signal.onabort = () => resolve(err(new ExecutionError("aborted", "")));
      });
    },
  ],
])("the kit fails an adapter that %s", async (_, check, exec) => {
  const { env } = project();
  const broken = { exec: (command, options = {}) => exec(env, command, options) };
  const { run } = shellConformance(() => broken).find(({ name }) => name.startsWith(check));
  await expect(run()).rejects.toMatchObject({ name: "AssertionError" });
});
