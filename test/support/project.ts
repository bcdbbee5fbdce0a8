import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { nodeEnv } from "../../src/adapters/env/node.js";
import { builtinTools } from "../../src/tools/index.js";

/** A working directory with these files, inside `outer`, which also serves as TMPDIR until the test ends. */
export function project(files = {}) {
  const outer = realpathSync(mkdtempSync(join(tmpdir(), "belay-project-")));
  const cwd = join(outer, "project");
  mkdirSync(cwd);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content);
  }
  vi.stubEnv("TMPDIR", outer);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(outer, { recursive: true, force: true });
  });
  const env = nodeEnv({ cwd });
  return { outer, cwd, env, call: caller(env), at: (path) => join(cwd, path) };
}

/** Calls a built-in tool directly. */
export function caller(env, options = {}) {
  const tools = builtinTools(env, options);
  return (name, args = {}, ctx = {}) =>
    tools
      .find((tool) => tool.name === name)
      .execute(args, { signal: new AbortController().signal, update() {}, ...ctx });
}
