import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isRunning } from "../../support/is-running.js";
import { connect, faultyServer } from "../../support/mcp.js";

test("only the user's entry, never a server's own hint, makes a tool read-only or exempt from approval", async () => {
  const entry = { ...faultyServer(), readOnly: ["pid"], autoApprove: ["reply", "typo"], disabledTools: ["die"] };
  const { tool, problems } = await connect({ s: entry }, { needsApproval: true });
  const flags = (name) => [tool(name).readOnly, tool(name).needsApproval, tool(name).executionMode];
  expect(flags("s__pid")).toEqual([true, undefined, undefined]);
  expect(flags("s__reply")).toEqual([undefined, undefined, "sequential"]);
  expect(flags("s__linger")).toEqual([undefined, true, "sequential"]);
  expect(tool("s__die")).toBeUndefined();
  expect(problems).toEqual([{ server: "s", message: '"autoApprove" names "typo", which is not one of its tools.' }]);
});

test("bad servers and bad tools are reported, and never block the rest", async () => {
  const { tools, problems, call } = await connect({
    missing: { command: "belay-no-such-command" },
    crash: { ...faultyServer("crash"), env: { TOKEN: "hunter2hunter2" } },
    lost: { ...faultyServer(), cwd: "no-such-directory" },
    off: { command: "belay-no-such-command", disabled: true },
    odd: faultyServer("odd"),
    circular: faultyServer("circular"),
    few: { ...faultyServer(), includeTools: ["reply"] },
  });
  expect(tools.map(({ name }) => name)).toEqual(["odd__a.b", "odd__bare", "odd__pid", "circular__pid", "few__reply"]);
  expect(tools.some((tool) => tool.needsApproval)).toBe(false);
  expect(problems.map(({ server, message }) => `${server}: ${message}`)).toEqual([
    expect.stringMatching(/^missing: .*"belay-no-such-command" could not be started \(ENOENT\)/),
    expect.stringMatching(/^crash: .*status 3.*bad token \[hidden\]/),
    expect.stringMatching(/^lost: .*no-such-directory does not exist/),
    expect.stringMatching(/^odd: .*no name/),
    expect.stringMatching(/^odd: .*"bad".*schema/),
    expect.stringMatching(/^odd: .*"odd__pid" is taken/),
  ]);
  expect((await call("odd__pid")).text).not.toBe((await call("circular__pid")).text);
});

test("a server that never answers is given up on", async () => {
  const { problems } = await connect({ s: faultyServer("mute") }, { connectTimeoutMs: 100 });
  expect(problems[0].message).toContain("did not answer within 0.1 s");
});

test.each([
  ["die", false, /status 7/],
  ["die", true, /status 7/],
  ["flood", false, /64 MiB/],
])(
  "after %s (readOnly: %s) the result is an error, and later calls share a new server",
  async (name, readOnly, why) => {
    const { call } = await connect({ s: { ...faultyServer(), readOnly } });
    const before = await call("s__pid");
    expect(await call(`s__${name}`)).toMatchObject({
      isError: true,
      uncertain: !readOnly,
      text: expect.stringMatching(why),
    });
    const [first, second] = await Promise.all([call("s__pid"), call("s__pid")]);
    expect(first).toEqual({ ...second, isError: false });
    expect(first.text).not.toBe(before.text);
  },
);

test("a refusal of the request means that nothing happened, and any other error response leaves that unknown", async () => {
  const { call } = await connect({ s: faultyServer() });
  expect(await call("s__refuse")).toMatchObject({ notRun: true, text: expect.stringContaining("No such order") });
  expect(await call("s__refuse", { code: -32603 })).toMatchObject({ uncertain: true });
});

test("an option that does not exist is refused", async () => {
  await expect(connect({}, { needApproval: true })).rejects.toThrow("no field `needApproval`");
});

test("an abort cancels the running call alone and keeps the server; one that came first sends nothing", async () => {
  const { call } = await connect({ s: faultyServer() });
  const controller = new AbortController();
  const { signal } = controller;
  await call("s__pid", {}, { signal });
  expect(await call("s__wait", {}, { signal, update: () => controller.abort() })).toMatchObject({ uncertain: true });
  expect(await call("s__die", {}, { signal })).toMatchObject({ isError: true, uncertain: false });
  expect((await call("s__cancelled")).text).toBe("1");
});

describe.skipIf(process.platform === "win32")("processes", () => {
  test("a frozen server times out, and is replaced for the next call", async () => {
    const { call } = await connect({ s: { ...faultyServer(), timeout: 1 } });
    const frozen = (await call("s__pid")).text;
    expect(await call("s__freeze")).toMatchObject({ uncertain: true, text: expect.stringContaining("timed out") });
    expect(await call("s__pid")).toMatchObject({ isError: false });
    expect(isRunning(frozen)).toBe(false);
  });

  test("closing ends a server and a daemon of its own though they ignore SIGTERM, and nothing starts afterwards", async () => {
    const { call, close } = await connect({ s: faultyServer() });
    const pids = (await call("s__linger")).text.split(" ");
    expect(pids.map(isRunning)).toEqual([true, true]);
    await close();
    expect(pids.map(isRunning)).toEqual([false, false]);
    expect(await call("s__pid")).toMatchObject({ uncertain: false, text: expect.stringContaining("closed") });
  });

  test("a host that is killed leaves no server behind, and showed none of its logs", async () => {
    const script = `import { connectMcp } from "belay-harness/mcp";
      const { tools } = await connectMcp(${JSON.stringify({ mcpServers: { s: faultyServer() } })});
      const ctx = { signal: new AbortController().signal, update() {} };
      console.log((await tools.find((tool) => tool.name === "s__linger").execute({}, ctx)).content[0].text);`;
    const host = spawn(process.execPath, ["--input-type=module", "-e", script]);
    onTestFinished(() => void host.kill("SIGKILL"));
    const printed = String(await once(host.stdout, "data"));
    expect(printed).toMatch(/^\d+ \d+\n$/);
    host.kill("SIGKILL");
    const running = () => printed.trim().split(" ").filter(isRunning);
    await vi.waitFor(() => expect(running()).toEqual([]), { timeout: 20_000, interval: 250 });
  });
});
