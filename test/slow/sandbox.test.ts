import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, renameSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { nodeEnv } from "belay-harness/node";
import { fileSystemConformance, shellConformance } from "belay-harness/testing";
import { buildSync } from "esbuild";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { noteStoreFiles } from "../../src/core/ports/store-files.js";
import { hasBubblewrap } from "../support/bubblewrap.js";
import { caller } from "../support/project.js";
import { tempTree } from "../support/temp-tree.js";

/** A process that runs each line of its input in a sandbox, and prints the result. */
const DRIVER = `
import { createInterface } from "node:readline";
import { nodeEnv } from "../../src/adapters/env/node.js";
import { noteStoreFiles } from "../../src/core/ports/store-files.js";
noteStoreFiles([process.cwd() + "/sessions/"]);
const env = nodeEnv({ sandbox: JSON.parse(process.argv[2]) });
for await (const line of createInterface({ input: process.stdin })) {
  let output = "";
  const result = await env.exec(JSON.parse(line), { onOutput: (text) => (output += text) });
  console.log(JSON.stringify({ output, status: result.ok ? result.value.exitCode : result.error.message }));
}`;

const FILES = {
  "home/.ssh/key": "home secret",
  "home/.belay/sessions.db": "store secret",
  "outside/file": "outside",
  "home/project/sessions/a.jsonl": "store secret",
  "home/project/conf/extension.js": "extension",
  "home/project/vendor/lib/.git/config": "nested",
  "home/project/sum.cc": '#include <cstdio>\nint main() { std::printf("%d", 2 + 3); }\n',
  "home/project/Makefile": "sum: sum.cc\n\tg++ -o sum sum.cc\n",
  "home/project/package.json": '{ "scripts": { "test": "make && node sum.test.js" } }',
  "home/project/sum.test.js": 'require("assert").equal(require("child_process").execSync("./sum"), "5");',
};

async function listener(address) {
  const connections = [];
  const server = createServer((socket) => connections.push(socket.destroy())).listen(address);
  await once(server, "listening");
  onTestFinished(() => void server.close());
  if (address.path) chmodSync(address.path, 0o777);
  const target = JSON.stringify(address.path ?? { host: "127.0.0.1", port: server.address().port });
  return { connections, connect: `node -e 'require("net").connect(${target}, process.exit)'` };
}

const isRoot = process.getuid?.() === 0;

describe.each([
  ["this user", {}, true],
  ["another user", { uid: 65534, gid: 65534 }, isRoot],
])("as %s", (_name, user, isPossible) => {
  const it = test.skipIf(!isPossible || !hasBubblewrap(user));

  function start(options = {}) {
    const root = tempTree(FILES);
    const [home, cwd] = [join(root, "home"), join(root, "home/project")];
    const outfile = join(root, "driver.mjs");
    const stdin = { contents: DRIVER, resolveDir: import.meta.dirname };
    buildSync({ stdin, outfile, bundle: true, platform: "node", format: "esm" });
    execFileSync("git", ["init", "-q", cwd]);
    if (user.uid) execFileSync("chown", ["-R", `${user.uid}:${user.gid}`, root]);
    const sandbox = JSON.stringify({ readOnly: ["conf/extension.js"], ...options });
    const env = { PATH: process.env.PATH, HOME: home, SOME_TOKEN: "environment secret" };
    const child = spawn(process.execPath, [outfile, sandbox], {
      ...user,
      cwd,
      env,
      stdio: ["pipe", "pipe", "inherit"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    async function run(command) {
      child.stdin.write(`${JSON.stringify(command)}\n`);
      return JSON.parse((await lines.next()).value ?? "null");
    }
    return { root, home, cwd, child, run, read: (path) => readFileSync(join(cwd, path), "utf8") };
  }

  it("a command builds and tests a project, and Belay can then exit", { timeout: 120_000 }, async () => {
    const { run, cwd, child } = start();
    expect(await run("npm test && git status --short")).toMatchObject({ status: 0 });
    expect(statSync(join(cwd, "sum")).uid).toBe(user.uid ?? process.getuid());
    await run("sleep 600 &");
    child.stdin.end();
    expect((await once(child, "exit"))[0]).toBe(0);
  });

  it("a command writes nothing outside the working directory", async () => {
    const { run, root, home } = start();
    await run(`echo x > ${root}/outside/file; echo x > ~/new; echo x > ${root}/new`);
    expect(readFileSync(join(root, "outside/file"), "utf8")).toBe("outside");
    expect(existsSync(join(home, "new"))).toBe(false);
    expect(existsSync(join(root, "new"))).toBe(false);
    expect((await run("test -w /usr/bin || test -w /etc || test -w /")).status).toBe(1);
    expect((await run("grep CapEff /proc/self/status")).output).toMatch(/\t0+\n/);
  });

  it("a command reads no secret of the home directory, the store or Belay's environment", async () => {
    const { run } = start();
    const { output } = await run("cat ~/.ssh/key ~/.belay/* sessions/* /proc/*/environ; echo ran");
    expect(output).toContain("ran");
    expect(output).not.toContain("secret");
  });

  it("a command changes no .git, store or extension, even by moving its directory", async () => {
    const { run, read, cwd } = start();
    const config = read(".git/config");
    await run(`for file in .git/config .git/hooks/pre-commit vendor/lib/.git/config conf/extension.js sessions/a.jsonl
      do echo x > $file; rm -f $file; done; for dir in .git vendor/lib vendor conf sessions; do mv $dir moved; done`);
    expect(read(".git/config")).toBe(config);
    expect(existsSync(join(cwd, ".git/hooks/pre-commit"))).toBe(false);
    expect(read("vendor/lib/.git/config")).toBe("nested");
    expect(read("conf/extension.js")).toBe("extension");
    expect(read("sessions/a.jsonl")).toBe("store secret");
  });

  it("a command reaches no listener or Unix socket, not even a new one in the working directory", async () => {
    const { run, root, cwd } = start();
    await run("true");
    for (const address of [{ host: "127.0.0.1", port: 0 }, { path: `${root}/outside/s` }, { path: `${cwd}/s` }]) {
      const { connect, connections } = await listener(address);
      expect((await run(connect)).output).toMatch(/Error: connect E/);
      expect(connections).toHaveLength(0);
    }
  });

  it("a command reaches a listener when the network is allowed", async () => {
    const { connect } = await listener({ host: "127.0.0.1", port: 0 });
    expect(await start({ network: true }).run(connect)).toEqual({ output: "", status: 0 });
  });

  it("neither a command nor an earlier one's daemon outlives a SIGKILL of Belay", async () => {
    const { run, child, read } = start();
    const beat = (name) => `for i in $(seq 1500); do echo ${name} >> beats; sleep 0.02; done`;
    await run(`setsid env -i bash -c 'trap "" TERM; ${beat("daemon")}' > /dev/null 2>&1 &`);
    run(beat("command"));
    await vi.waitFor(() => expect(read("beats")).toMatch(/command\n.*daemon/s), { timeout: 20_000 });
    child.kill("SIGKILL");
    const isStill = async () => {
      const before = read("beats");
      await sleep(500);
      expect(read("beats")).toBe(before);
    };
    await vi.waitFor(isStill, { timeout: 10_000 });
  });
});

describe.skipIf(!hasBubblewrap())("a sandboxed nodeEnv", () => {
  const make = () => nodeEnv({ cwd: tempTree({}), sandbox: true });
  for (const { name, run } of [...shellConformance(make), ...fileSystemConformance(make)]) test(name, run);

  async function outputOf(env, command) {
    let output = "";
    const result = await env.exec(command, { onOutput: (text) => (output += text) });
    return result.ok ? output : `${result.error.code}: ${result.error.message}`;
  }

  test("shares /tmp and a loopback between commands", async () => {
    const env = make();
    const serve = `require("net").createServer((s) => s.end("hi")).listen(8123, "127.0.0.1", () => console.log("up"))`;
    await env.exec(`node -e '${serve}' > /tmp/log & until [ -s /tmp/log ]; do sleep 0.02; done`);
    expect(await outputOf(env, "cat /tmp/log - < /dev/tcp/127.0.0.1/8123; pkill node; true")).toBe("up\nhi");
  });

  test("leaves a command uncertain if the sandbox ends under it, and starts another", async () => {
    const env = make();
    expect(await outputOf(env, "kill -9 $PPID; sleep 20")).toMatch(/^exec_failed/);
    expect(await outputOf(env, "echo again")).toBe("again\n");
  });

  test("keeps the file tools from .git and from what is read-only", async () => {
    const cwd = tempTree({ ".git/config": "a", "extension.js": "a", alias: { link: ".git" } });
    const call = caller(nodeEnv({ cwd, sandbox: { readOnly: ["extension.js"], hidden: ["own"] } }));
    for (const path of [".git/config", "alias/hooks/x", "new/.git/config", "extension.js", "own/settings.json"])
      await expect(call("write", { path, content: "b" }), path).rejects.toThrow("read-only in the sandbox");
    expect(await call("read", { path: ".git/config" })).toContain("a");
    expect(await call("write", { path: "new/file", content: "b" })).toContain("Wrote");
  });

  test("reads nothing through a path that has become a link to the outside", async () => {
    const root = tempTree({ "outside/file": "secret", "project/dir": { link: "outside" } });
    const read = await nodeEnv({ cwd: join(root, "project"), sandbox: true }).readFile("dir/file");
    expect(read.error.code).toBe("permission_denied");
  });

  test("protects a file again after an editor has replaced it", async () => {
    const cwd = tempTree({ "extension.js": "old", draft: "new" });
    const env = nodeEnv({ cwd, sandbox: { readOnly: ["extension.js"] } });
    await env.exec("true");
    renameSync(join(cwd, "draft"), join(cwd, "extension.js"));
    expect(await outputOf(env, "echo x > extension.js")).toContain("Read-only");
  });

  test("trusts no directory of the PATH that a command can change", async () => {
    const root = tempTree({ "outside/file": "secret", "project/tools/bwrap": "#!/bin/sh\necho planted >&2" });
    const cwd = join(root, "project");
    chmodSync(join(cwd, "tools/bwrap"), 0o755);
    symlinkSync(join(root, "outside"), join(cwd, "bin"));
    vi.stubEnv("PATH", `${cwd}/tools:${cwd}/bin:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await outputOf(nodeEnv({ cwd, sandbox: true }), "cat bin/file")).toContain("No such file");
  });

  test("lets Git read in a linked worktree, but believes no link that the repository does not confirm", async () => {
    const root = tempTree({ "main/file": "a", "forged/file": "" });
    const git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm First";
    execFileSync("sh", ["-c", `${git} && git worktree add -q ../linked`], { cwd: join(root, "main") });
    writeFileSync(join(root, "forged/.git"), readFileSync(join(root, "linked/.git")));
    const log = (name) => outputOf(nodeEnv({ cwd: join(root, name), sandbox: true }), "git log --format=%s");
    expect(await log("linked")).toBe("First\n");
    expect(await log("forged")).toContain("not a git repository");
  });

  test("works in a directory that is named through a symlink, and reads what is readable but its store", async () => {
    const root = tempTree({ "real/a": "a", "sdk/b": "b", "sdk/s.db": "secret", named: { link: "real" } });
    noteStoreFiles([join(root, "sdk/s.db")]);
    const env = nodeEnv({ cwd: join(root, "named"), sandbox: { readable: [join(root, "sdk")] } });
    expect(await outputOf(env, `cat ${root}/named/a ${root}/sdk/* 2> /dev/null`)).toBe("ab");
  });

  test("refuses what it cannot protect", async () => {
    const cwd = tempTree({ "agent.db": "", "real.js": "", "linked.js": { link: "real.js" } });
    expect(await outputOf(nodeEnv({ cwd, sandbox: { readOnly: ["linked.js"] } }), "echo")).toMatch(
      /^spawn_failed.*symlink/,
    );
    noteStoreFiles([join(cwd, "agent.db")]);
    expect(await outputOf(nodeEnv({ cwd, sandbox: true }), "echo")).toMatch(/^spawn_failed.*The store .* Move it out/);
    vi.stubEnv("HOME", cwd);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(() => nodeEnv({ cwd, sandbox: true })).toThrow("the whole home directory");
    expect(() => nodeEnv({ sandbox: { netwrk: true } })).toThrow("no field `netwrk`");
  });

  test("runs nothing where bubblewrap is missing or fails", async () => {
    const root = tempTree({ "project/a": "", "bin/bwrap": "#!/bin/sh\necho No namespaces here. >&2; exit 1" });
    const cwd = join(root, "project");
    chmodSync(join(root, "bin/bwrap"), 0o755);
    vi.stubEnv("PATH", `${root}/bin:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await outputOf(nodeEnv({ cwd, sandbox: true }), "echo ran")).toMatch(/^spawn_failed.*No namespaces here/);
    rmSync(join(root, "bin/bwrap"));
    vi.stubEnv("PATH", `${root}/bin`);
    expect(() => nodeEnv({ cwd, sandbox: true })).toThrow("needs bubblewrap");
  });
});
