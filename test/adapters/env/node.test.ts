import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { buildSync } from "esbuild";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { nodeEnv } from "../../../src/adapters/env/node.js";
import { isRunning } from "../../support/is-running.js";
import { project } from "../../support/project.js";

async function outputOf(env, command, options = {}) {
  let output = "";
  await env.exec(command, { ...options, onOutput: (text) => (output += text) });
  return output;
}

/** Runs `body` in another process, with `env` working in the project. */
function host({ outer, cwd }, body) {
  buildSync({ entryPoints: ["src/entry/node.ts"], bundle: true, platform: "node", outfile: `${outer}/node.cjs` });
  const script = `const env = require(${JSON.stringify(`${outer}/node.cjs`)}).nodeEnv(); ${body}`;
  return spawn(process.execPath, ["-e", script], { cwd, stdio: ["ignore", "pipe", "inherit"] });
}

it("keeps credentials and secrets from commands, and passes on those that it is given", async () => {
  const { cwd } = project();
  vi.stubEnv("GITHUB_TOKEN", "ghp-test").stubEnv("DATABASE_URL", "postgres://me:hunter2@db").stubEnv("NOTE", "sesame");
  const printed = (options) => outputOf(nodeEnv({ cwd, ...options }), 'echo "$GITHUB_TOKEN,$DATABASE_URL,$NOTE"');
  expect(await printed({ secrets: ["sesame"] })).toBe(",,\n");
  expect(await printed({ env: ["GITHUB_TOKEN", "UNSET"] })).toBe("ghp-test,,sesame\n");
  expect(await printed({ env: { GITHUB_TOKEN: "given" } })).toBe("given,,sesame\n");
});

it("refuses an option that it does not have", async () => {
  expect(() => nodeEnv({ secret: ["x"] })).toThrow("no field `secret`");
  expect(() => nodeEnv({ env: "GITHUB_TOKEN" })).toThrow("list of names");
  expect(() => nodeEnv({ env: ["A=b"] })).toThrow("names alone");
  expect((await nodeEnv().exec("true", { timeout: 1 })).error.message).toContain("no field `timeout`");
});

it("keeps output and errors in order, /dev/stderr included", async () => {
  expect(await outputOf(project().env, "echo 1; echo 2 >&2; echo 3 >/dev/stderr; echo 4")).toBe("1\n2\n3\n4\n");
});

it("returns all of the shell's output while a background job floods the pipe", async () => {
  const { env } = project();
  const output = await outputOf(env, "yes & echo pid=$!");
  process.kill(Number(/pid=(\d+)/.exec(output)[1]));
  expect(output).toMatch(/^[y\n]*pid=\d+[y\n]*$/);
});

it("lets a background job print after the call has returned", async () => {
  const { env, at } = project();
  await env.exec("(until [ -e go ]; do sleep 0.02; done; echo a; sleep 0.05; echo b && touch done) &");
  fs.writeFileSync(at("go"), "");
  await vi.waitFor(() => expect(fs.existsSync(at("done"))).toBe(true), 20_000);
});

describe.skipIf(process.platform !== "linux")("all that a command started", () => {
  const WAYS = {
    "another group": "timeout 60 sh job.sh | tail",
    "another session": "setsid sh job.sh",
    "a daemon": "(setsid sh job.sh >/dev/null 2>&1 &)",
    "a daemon with an empty environment": "(env -i setsid sh job.sh >/dev/null 2>&1 &)",
    "one that ignores SIGTERM": "(trap '' TERM; setsid sh job.sh &)",
  };
  const count = Object.keys(WAYS).length;
  const command = `${Object.values(WAYS).join(" & ")} & until [ "$(wc -l <pids)" = ${count} ]; do sleep 0.02; done; echo up; sleep 60`;
  const place = () => project({ "job.sh": "echo $$ >>pids; exec sleep 60", pids: "" });
  const running = ({ at }) => fs.readFileSync(at("pids"), "utf8").split("\n").filter(Boolean).filter(isRunning);

  it.each(["bash", "sh"])("has ended when an abort returns, under %s, and an earlier job has not", async (shell) => {
    const here = place();
    const env = nodeEnv({ cwd: here.cwd, shell });
    const earlier = Number(await outputOf(env, "sleep 60 & echo $!"));
    onTestFinished(() => void process.kill(earlier));
    const stop = new AbortController();
    await env.exec(command, { signal: stop.signal, onOutput: () => stop.abort(running(here)) });
    expect(stop.signal.reason).toHaveLength(count);
    expect(running(here)).toEqual([]);
    expect(isRunning(earlier)).toBe(true);
  });

  it("has ended when a timeout returns, after a chance to clean up", async () => {
    const here = place();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const onOutput = vi.fn().mockImplementationOnce(() => vi.advanceTimersByTime(50).useRealTimers());
    const result = await here.env.exec(`trap 'echo cleaned' EXIT; ${command}`, { timeoutMs: 50, onOutput });
    expect(result.error.code).toBe("timeout");
    expect(running(here)).toEqual([]);
    expect(onOutput.mock.calls.join("")).toContain("cleaned");
  });

  it("ends when its host is killed", async () => {
    const here = place();
    const child = host(here, `env.exec(${JSON.stringify(command)}, { onOutput: console.log })`);
    await once(child.stdout, "data");
    expect(running(here)).toHaveLength(count);
    child.kill("SIGKILL");
    await vi.waitFor(() => expect(running(here)).toEqual([]), { timeout: 20_000, interval: 200 });
  });
});

it("reports death by a signal as a shell would, and survives a huge timeout", async () => {
  const { env } = project();
  expect((await env.exec("kill -9 $$")).value).toEqual({ exitCode: 137 });
  expect((await env.exec("sleep 0.05", { timeoutMs: 1e12 })).value).toEqual({ exitCode: 0 });
});

it("says why a command could not start", async () => {
  const { cwd, env } = project();
  expect((await nodeEnv({ cwd: `${cwd}/gone` }).exec("true")).error.message).toContain("directory does not exist");
  expect((await nodeEnv({ cwd, shell: `${cwd}/gone` }).exec("true")).error.message).toContain("no such shell");
  expect((await env.exec("echo \0")).error.message).toContain("NUL");
  expect((await env.exec("x".repeat(3e6))).error.message).toContain("too long");
});

it("lets its host exit while a background job runs on", async () => {
  const child = host(project(), `env.exec("sleep 600 & echo $!", { onOutput: console.log })`);
  const [[pid]] = await Promise.all([once(child.stdout, "data"), once(child, "exit")]);
  expect(process.kill(Number(pid))).toBe(true);
});

it("leaves the old file or the new when its host is killed during writes", async () => {
  const place = project();
  const write = `await env.writeFile("a", Buffer.alloc(2e6, n)); console.log(n)`;
  const child = host(place, `(async () => { for (let n = 1; ; n++) { ${write} } })()`);
  await once(child.stdout, "data");
  child.kill("SIGKILL");
  await once(child, "exit");
  const bytes = fs.readFileSync(place.at("a"));
  expect(bytes.equals(Buffer.alloc(2e6, bytes[0]))).toBe(true);
});

it("refuses a pipe and a symlink loop without blocking", async () => {
  const { env } = project();
  await env.exec("mkfifo pipe; ln -s loop loop; ln -s missing/../slow slow");
  expect((await env.readFile("pipe")).error.code).toBe("not_a_file");
  expect((await env.writeFile("pipe", new Uint8Array())).error.code).toBe("not_a_file");
  expect((await env.realPath("loop")).error.code).toBe("invalid_path");
  expect((await env.realPath("slow")).error.code).toBe("invalid_path");
});

it.skipIf(process.getuid() === 0)("does not replace a read-only file", async () => {
  const { env, at } = project({ a: "old" });
  fs.chmodSync(at("a"), 0o444);
  expect((await env.writeFile("a", new Uint8Array())).error.code).toBe("permission_denied");
});

it("keeps its temporary directory private and bounded", async () => {
  const { env } = project();
  const save = (name) => env.writeFile(`${env.tempDir}/${name}`, new Uint8Array(1));
  for (const name of ["old", "huge", "kept"]) await save(name);
  fs.utimesSync(`${env.tempDir}/old`, 0, 0);
  await save("new");
  expect(fs.readdirSync(env.tempDir)).toEqual(["huge", "kept", "new"]);

  fs.truncateSync(`${env.tempDir}/huge`, 300 * 2 ** 20);
  fs.utimesSync(`${env.tempDir}/huge`, new Date(), new Date(Date.now() - 60_000));
  await save("new");
  expect(fs.readdirSync(env.tempDir)).toEqual(["kept", "new"]);

  expect(fs.statSync(env.tempDir).mode & 0o777).toBe(0o700);
  fs.chmodSync(env.tempDir, 0o777);
  expect((await save("exposed")).error.code).toBe("permission_denied");
});
