/**
 * Runs the built `belay` (`npx tsup --no-dts` builds it) in a scratch project, with a scratch HOME and no keys.
 *
 *   test.concurrent("…", async (context) => {
 *     const cli = sandbox(context, { "notes.txt": "hello" });
 *     const { status, stdout, stderr } = await cli.run(["run", "Hi"], { env: { ANTHROPIC_API_KEY: "test-key" } });
 *     const child = cli.start(["run", "Hi"]); // child.process, await child.until(/text/), await child.done
 *   });
 */
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";

export const BIN = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

/** Waits, however busy the machine is, until `check` stops throwing. */
export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 25 });

/** Takes the test's context, so that tests can run concurrently. */
export function sandbox({ onTestFinished }, files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-cli-")));
  const [home, cwd, tmp] = ["home", "project", "tmp"].map((name) => join(root, name));
  for (const dir of [home, cwd, tmp]) mkdirSync(dir);
  const env: Record<string, string | undefined> = {
    PATH: process.env.PATH,
    HOME: home,
    USERPROFILE: home,
    TMPDIR: tmp,
  };
  const children = [];
  onTestFinished(async () => {
    for (const child of children) child.process.kill("SIGKILL");
    await Promise.all(children.map((child) => child.done));
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  const at = (path) => join(cwd, path);
  function write(path, content) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  }
  for (const [path, content] of Object.entries(files)) write(path, content);

  /** Its stdin stays open unless `input` is given. With `shell`, that script runs, and "$@" is the command. */
  function start(args, options: { env?: object; cwd?: string; input?: string; shell?: string } = {}) {
    const line = [...(options.shell ? ["bash", "-c", options.shell, "bash"] : []), process.execPath, BIN, ...args];
    const child = spawn(line[0], line.slice(1), { cwd: options.cwd ?? cwd, env: { ...env, ...options.env } });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    child.stdin.on("error", () => {});
    if (options.input !== undefined) child.stdin.end(options.input);
    const done = new Promise<typeof output & { status: number | null; signal: string | null }>((resolve) =>
      child.on("close", (status, signal) => resolve({ ...output, status, signal })),
    );
    const until = (pattern) =>
      eventually(() => {
        const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
        if (!match) throw new Error(`${pattern} is not in:\n${output.stdout}\n${output.stderr}`);
        return match;
      });
    const started = { process: child, output, done, until };
    children.push(started);
    return started;
  }

  return {
    root,
    home,
    cwd,
    /** The environment of every later command. */
    env,
    at,
    write,
    /** A file of the project, or undefined. */
    read: (path) => (existsSync(at(path)) ? readFileSync(at(path), "utf8") : undefined),
    start,
    run: (args, options: Parameters<typeof start>[1] = {}) => start(args, { input: "", ...options }).done,
  };
}
