import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { FRAME, request, unframe } from "../../rpc/host.js";
import { BIN, eventually, sandbox } from "../../support/cli.js";
import { providerServer } from "../../support/provider-server.js";

const OPEN = request(1, "session/open", { sessionId: "s" });
const PROMPT = request(2, "lane/prompt", { sessionId: "s", prompt: "Go" });
const framed = (framing, ...messages) => messages.map((message) => FRAME[framing](JSON.stringify(message))).join("");

async function setUp(context, script, files) {
  const provider = await providerServer(script);
  context.onTestFinished(() => provider.close());
  return {
    cli: sandbox(context, files),
    provider,
    model: ["--model", "openai-compatible/m", "--base-url", provider.baseURL],
  };
}

test("piped requests are answered in full through a slow pipe, with the options as defaults", async (context) => {
  const text = "é\u2028".repeat(50_000);
  const { cli, provider, model } = await setUp(context, [{ toolCalls: [{ name: "ls", args: {} }] }, text]);
  const input = framed("lines", OPEN, PROMPT);
  const shell = 'set -o pipefail; "$@" | { read -r first; echo "$first"; sleep 0.5; cat; }';
  const { status, stdout } = await cli.run(["rpc", "--framing", "lines", "--tools", "ls", ...model], { input, shell });
  expect([status, stdout.includes("\u2028"), provider.requests[0].tools]).toEqual([0, false, ["ls"]]);
  expect(unframe("lines", stdout).at(-1)).toMatchObject({ id: 2, result: { text } });
});

test("an extension cannot break a frame however it prints, and its session does not go on without it", async (context) => {
  const noisy = `import { execSync } from "node:child_process";
    import { writeSync } from "node:fs";
    const shout = () => {
      console.log("log");
      process.stdout.write("write");
      writeSync(1, "descriptor");
      execSync("echo child", { stdio: ["ignore", "inherit", "inherit"] });
    };
    shout();
    export default (harness) => harness.subscribe(({ type }) => type === "run_start" && shout());`;
  const { cli, model } = await setUp(context, ["Done"], { "noisy.mjs": noisy });
  const input = framed("headers", OPEN, PROMPT);
  const { status, stdout, stderr } = await cli.run(["rpc", "--extension", "noisy.mjs", ...model], { input });
  expect([status, unframe("headers", stdout).at(-1).result.text]).toEqual([0, "Done"]);
  expect(stderr).toBe("log\nwritelog\nwrite");
  const again = await cli.run(["rpc"], { input: framed("headers", OPEN, PROMPT) });
  expect(unframe("headers", again.stdout)[1].error.message).toContain('extension "noisy"');
});

test("SIGTERM leaves a run that the command line resumes with no more options, and no key is stored", async (context) => {
  const { cli, provider } = await setUp(context, [{ text: "Half of it", fault: "stall" }, "Done"]);
  const server = cli.start(["rpc", "--framing", "lines", "--store", "jsonl:store"]);
  const params = { sessionId: "s", model: "openai-compatible/m", baseUrl: provider.baseURL, apiKey: "sk-secret" };
  server.process.stdin.write(framed("lines", { ...OPEN, params }, PROMPT));
  await eventually(() => expect(provider.requests).toHaveLength(1));
  server.process.kill("SIGTERM");
  expect((await server.done).status).toBe(0);
  expect((await cli.run(["resume", "--store", "jsonl:store", "--session", "s"])).stdout).toBe("Done\n");
  expect(provider.requests[1].tools).toEqual([]);
  expect(spawnSync("grep", ["-rl", "sk-secret", cli.root]).status).toBe(1);
});

test("the wrong framing ends the server with its cause on stderr", async (context) => {
  const server = sandbox(context).start(["rpc"]);
  server.process.stdin.write(framed("lines", OPEN));
  expect(await server.done).toMatchObject({ status: 1, stderr: expect.stringContaining("--framing lines") });
});

test("the manual's host works as printed", async (context) => {
  const manual = readFileSync(new URL("../../../docs/rpc.md", import.meta.url), "utf8");
  const [, source] = /```js\n(.*?)```/s.exec(manual);
  const cli = sandbox(context, {
    "host.mjs": source.replace('"belay", [', `process.execPath, [${JSON.stringify(BIN)}, `),
  });
  const { stdout } = await promisify(execFile)(process.execPath, ["host.mjs"], { cwd: cli.cwd, env: cli.env });
  expect(stdout).toBe("completed: Refunded 1042.\n");
});

const hasGo = !spawnSync("go", ["version"]).error;

test.skipIf(!hasGo && !process.env.CI)(
  "the Go example refunds an order (needs Go)",
  { timeout: 300_000 },
  async (context) => {
    const script = [
      { toolCalls: [{ name: "issue_refund", args: { order: "1042" } }] },
      { text: ["It is ", "refunded."] },
    ];
    const { cli, model } = await setUp(context, script);
    const run = promisify(execFile);
    const [cwd, program] = [fileURLToPath(new URL("../../../examples/go", import.meta.url)), join(cli.root, "host")];
    expect((await run("gofmt", ["-l", "."], { cwd })).stdout).toBe("");
    await run("go", ["build", "-o", program, "."], { cwd });
    await run("go", ["vet", "."], { cwd });
    const { stdout, stderr } = await run(program, ["Refund 1042", process.execPath, BIN, "rpc", ...model], {
      env: cli.env,
    });
    expect(stdout).toBe("It is refunded.\n");
    expect(stderr).toContain('refunding order "1042"');
  },
);
