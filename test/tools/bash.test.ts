import { readdirSync, statSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { memoryEnv } from "../../src/adapters/env/memory.js";
import { nodeEnv } from "../../src/adapters/env/node.js";
import { caller, project } from "../support/project.js";

it("gives the output, and an error result for a failure or a timeout", async () => {
  const { call } = project();
  expect(await call("bash", { command: "cat" })).toBe("[No output.]");
  expect(await call("bash", { command: "printf no; exit 2" })).toMatchObject({
    content: "no\n[Exit status 2.]",
    isError: true,
  });
  expect(await call("bash", { command: "sleep 60", timeout: 0.05 })).toMatchObject({
    content: expect.stringContaining("Timed out after 0.05 s"),
    isError: true,
  });
});

it("gives what a terminal would show of a coloured progress line", async () => {
  const command = "for n in $(seq 2000); do printf '\\r\\033[K\\033[32m%s files\\033[0m' $n; done";
  expect(await project().call("bash", { command })).toBe("2000 files");
});

it("opens no editor, whichever way one is set", async () => {
  const { call } = project();
  vi.stubEnv("EDITOR", "sleep 60;").stubEnv("GIT_EDITOR", "sleep 60;");
  const git = "git -c user.name=a -c user.email=a@b -c commit.gpgsign=false -c core.editor='sleep 60;'";
  const command = `git init -q 2>&-; ${git} commit -q --allow-empty -m kept; ${git} commit -q --allow-empty --amend; git log --format=%s`;
  expect(await call("bash", { command, timeout: 20 })).toBe("kept\n");
});

it("throws when an abort cuts it off", async () => {
  const stop = new AbortController();
  const ctx = { signal: stop.signal, update: () => stop.abort() };
  await expect(project().call("bash", { command: "echo; sleep 60" }, ctx)).rejects.toMatchObject({ code: "aborted" });
});

it("shows both ends of long output, and saves the rest where a later process can read it", async () => {
  const { call, cwd, env } = project();
  const shown = await call("bash", { command: "seq 100000" });
  expect(Buffer.byteLength(shown)).toBeLessThanOrEqual(50_000);
  expect(shown).toMatch(/^1\n2\n.*\n100000\n$/s);
  const [, last, offset, path] = /(\d+)\n\[Output cut.*offset (\d+)\) or grep on (\S+)/.exec(shown);
  const later = caller(nodeEnv({ cwd }));
  expect(await later("read", { path, offset: Number(offset), limit: 1 })).toMatch(new RegExp(`^${+last + 1}\n`));
  expect(await later("grep", { path, pattern: "^54321$" })).toBe(`${path}:54321:54321`);
  await expect(later("ls", { path: env.tempDir })).rejects.toThrow("outside");
  expect(readdirSync(cwd)).toEqual([]);
});

it("bounds what it saves of a flood, and says how much was dropped", async () => {
  const { call, env } = project();
  const shown = await call("bash", { command: "yes | head -c 30000000; echo end" });
  expect(shown).toMatch(/end\n\n\[22000004 characters in the middle/);
  expect(statSync(`${env.tempDir}/${readdirSync(env.tempDir)}`).size).toBeLessThan(8_001_000);
});

it("cuts between characters, and says when there is nowhere to save the rest", async () => {
  const env = { ...memoryEnv({ commands: { x: `a${"🙂".repeat(50_000)}a` } }), tempDir: undefined };
  const shown = await caller(env)("bash", { command: "x" });
  expect(shown.isWellFormed()).toBe(true);
  expect(Buffer.byteLength(shown)).toBeLessThanOrEqual(50_000);
  expect(shown).toContain("could not be saved");
});

it("reports progress ten times a second at most, and never after the result", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const exec = (_, { print }) => {
    for (const text of "abc") print(text);
    vi.advanceTimersByTime(100);
    return "d";
  };
  const update = vi.fn();
  await caller(memoryEnv({ exec }))("bash", { command: "x" }, { update });
  expect(update.mock.calls.flat()).toEqual([{ output: "a" }, { output: "bc" }, { output: "d" }]);
  expect(vi.getTimerCount()).toBe(0);
});
