import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { agentSandbox, bash, call, offered, SLOW } from "../support/cli-agent.js";
import { providerServer } from "../support/provider-server.js";

const ONE_LINE = /^belay: [^\n]+\n$/;
const posix = process.platform !== "win32";

describe.concurrent("belay run", { timeout: 120_000 }, () => {
  test.for(["anthropic", "openai", "openai-compatible"])("edits a project through %s", async (provider, context) => {
    const script = [
      { thinking: "Hm.", ...call("read", { path: "a.txt" }, "Let me look.") },
      {
        toolCalls: [
          { name: "teleport", args: {} },
          { name: "read", args: { path: 7 } },
          { name: "ls", args: "{oops" },
        ],
      },
      call("edit", { path: "a.txt", oldText: "red", newText: "green" }),
      bash("cat a.txt; env"),
      "It is green.",
    ];
    const cli = await agentSandbox(context, script, { provider, files: { "a.txt": "red\n" } });
    const { status, stdout, stderr } = await cli.prompt("Paint", "it", "--yes");
    expect({ status, stdout }).toEqual({ status: 0, stdout: "It is green.\n" });
    expect(stderr).toMatch(/Let me look\.\n→ read a\.txt\n.*→ edit a\.txt\n/s);
    expect(cli.server.requests.map(({ refused }) => refused)).toEqual(Array(5).fill(undefined));
    expect(cli.server.requests[0].messages[0].text).toBe("Paint it");
    const [, unknown, misfit, broken, , shell] = cli.results();
    expect([unknown, misfit, broken]).toEqual([/teleport/, /path/, /JSON/].map((text) => expect.stringMatching(text)));
    expect(shell).toMatch(/^green\n/);
    expect(shell).not.toContain("test-key");
  });

  test("takes the prompt from stdin, names the new session, and prints no text of a void attempt", async (context) => {
    const cli = await agentSandbox(context, [{ text: Array(12).fill("void "), fault: "drop" }, "Whole."]);
    const { stdout, stderr } = await cli.run(["run", "Read:", "-", ...cli.flags.slice(2)], {
      input: "\ufeffFrom stdin\r\n",
    });
    expect(stdout).toBe("Whole.\n");
    expect(cli.server.requests[0].messages[0].text).toBe("Read:\n\nFrom stdin");
    const [, id] = /^Session (\w+)\n↻ /.exec(stderr);
    expect((await cli.run(["show", "--session", id])).stdout).toMatch(/ From stdin\n\nWhole\.\n$/);
  });

  test("adds what is piped in to the prompt in the arguments", async (context) => {
    const cli = await agentSandbox(context, ["Fine."]);
    await cli.run(["run", "Review this", ...cli.flags], { shell: '{ sleep 1; echo DIFF; } | "$@"' });
    expect(cli.server.requests[0].messages[0].text).toBe("Review this\n\nDIFF");
  });

  test("goes on past a silent stdin, and gives the model what comes later", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW), "Fine."]);
    const child = cli.start(["run", "Review this", "--yes", "--json", ...cli.flags]);
    await child.until(/tool_start/);
    expect(child.output.stderr).toContain("Going on without stdin");
    child.process.stdin.end("DIFF");
    await child.until(/queue_update/);
    cli.write("go", "");
    expect((await child.done).status).toBe(0);
    expect(cli.server.requests[1].messages.at(-1).text).toBe("DIFF");
  });

  test("passes a credential to commands only with --env, which the offered command repeats", async (context) => {
    const cli = await agentSandbox(context, [bash('echo "[$GITHUB_TOKEN|$NPM_TOKEN]"'), "Seen."]);
    Object.assign(cli.env, { GITHUB_TOKEN: "wanted", NPM_TOKEN: "withheld" });
    const { stderr } = await cli.prompt("Look", "--env", "GITHUB_TOKEN");
    await cli.run(offered(stderr, "approve")[0]);
    expect(cli.results()[0]).toContain("[wanted|]");
  });

  test("with --json prints one event a line, and for a repeated --run-id the stored outcome", async (context) => {
    const cli = await agentSandbox(context, ["One\u2028\u009bline"]);
    const runs = [await cli.prompt("Hi", "--json", "--run-id", "r"), await cli.prompt("Hi", "--json", "--run-id", "r")];
    const [first, second] = runs.map(({ stdout }) =>
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    );
    expect(first[0].type).toBe("run_start");
    expect(first.at(-1)).toMatchObject({ type: "run_end", outcome: { text: "One\u2028\u009bline" } });
    expect(second).toEqual([first.at(-1)]);
    expect(runs[0].stdout).not.toMatch(/[\u2028\u009b]/);
    expect(cli.server.requests).toHaveLength(1);
  });

  test("prints the validated value of an --output-schema", async (context) => {
    const schema = '\ufeff{"type":"object","properties":{"n":{"type":"number"}},"required":["n"]}\r\n';
    const cli = await agentSandbox(context, ['{"n":"x"}', '{ "n": 4 }'], { files: { "schema.json": schema } });
    expect(await cli.run(["run", ...cli.flags, "--output-schema", "schema.json"], { input: "Count" })).toMatchObject({
      status: 0,
      stdout: '{"n":4}\n',
    });
  });

  test("spells out control characters in progress and in show", async (context) => {
    const cli = await agentSandbox(context, [call("read", { path: "\x1b[2Jx" }, "\x1b]0;title\x07"), "\x1b[31mred"]);
    const { stderr } = await cli.prompt("Hi");
    const shown = stderr + (await cli.on("show")).stdout;
    expect(shown).toContain("\\u001b[31mred");
    expect(shown).not.toMatch(/(?!\n)\p{Cc}/u);
  });

  test.runIf(posix)(
    "gives a slow reader all of a long answer, and is quiet when the reader leaves",
    async (context) => {
      const cli = await agentSandbox(context, () => "x".repeat(90_000));
      const piped = (reader) =>
        cli.run(["run", "Hi", ...cli.flags], { shell: `set -o pipefail; "$@" 2>err | ${reader}` });
      const slow = await piped("{ until grep -q Done err; do sleep 0.05; done; sleep 0.2; wc -c; }");
      expect(slow.stdout.trim()).toBe("90001");
      expect((await piped("true")).status).toBe(0);
      expect(cli.read("err")).toMatch(/^Done[^\n]*\n$/);
    },
  );

  test.runIf(existsSync("/dev/full"))("fails when the answer cannot be written", async (context) => {
    const cli = await agentSandbox(context, ["Lost"]);
    const { status, stderr } = await cli.run(["run", "Hi", ...cli.flags], { shell: '"$@" > /dev/full' });
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining("output could not be written") });
  });

  test.runIf(posix)("reports a full disk, and resumes once there is room", async (context) => {
    const cli = await agentSandbox(context, ["x".repeat(2_200_000), "Short."]);
    const full = await cli.run(["run", "Hi", ...cli.flags], { shell: 'ulimit -f 2000 && exec "$@"' });
    expect(full).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(/^belay: .*disk is full.*\n$/) });
    expect(await cli.on("resume")).toMatchObject({ status: 0, stdout: "Short.\n" });
  });

  test.for(["anthropic", "openai"])(
    "says that %s refused the key, keeps the prompt and never the key",
    async (provider, context) => {
      const cli = await agentSandbox(context, ["Hello"], { provider });
      const variable = `${provider.toUpperCase()}_API_KEY`;
      const wrong = await cli.run(["run", "Keep me", ...cli.flags], {
        env: { [variable]: "sk-wrong-0123456789abcdef" },
      });
      expect(wrong).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(ONE_LINE) });
      expect(wrong.stderr).toContain(`Check ${variable}`);
      const store = join(cli.home, ".belay");
      const files = readdirSync(store).filter((name) => !name.endsWith("locks"));
      const stored = files.map((name) => readFileSync(join(store, name), "latin1")).join();
      expect(stored).toContain("Keep me");
      expect(stored + wrong.stderr).not.toContain("sk-wrong");
    },
  );

  test("names a server that cannot be reached, and takes the next prompt with the right one", async (context) => {
    const cli = await agentSandbox(context, [{ status: 404, error: "No such model" }]);
    await cli.server.close();
    const { status, stderr } = await cli.prompt("Hi");
    expect(status).toBe(3);
    expect(stderr.trim().split("\n").at(-1)).toMatch(/^belay: .*127\.0\.0\.1/);
    expect(stderr).not.toMatch(/^\s+at /m);
    const right = await providerServer(["Hello"]);
    context.onTestFinished(() => right.close());
    expect(await cli.on("run", "Again", "--base-url", right.baseURL)).toMatchObject({ status: 0, stdout: "Hello\n" });
    expect(right.requests).toHaveLength(1);
  });

  test.for([
    [[], 1, /Set ANTHROPIC_API_KEY or OPENAI_API_KEY/],
    [["--model", "anthropic/x"], 1, /anthropic\/x: There is no API key\. Set ANTHROPIC_API_KEY/],
    [["--model", "gpt"], 2, /PROVIDER\/ID/],
    [["--model", "openai-compatible/x"], 2, /needs a base URL.*--base-url/],
    [["--base-url", "http://127.0.0.1:9/v1"], 2, /needs a model/],
    [["--max-turns", "1,000"], 2, /whole number/],
    [["--env", "TOKEN=hunter2"], 2, /^(?!.*hunter2).*name alone/],
    [["--session", ""], 2, /empty/],
    [["--store", "postgress://me:hunter2@db/x"], 2, /^(?!.*hunter2).*does not name a store/],
    [["--db=postgres://me:hunter2@db/x"], 2, /^(?!.*hunter2).*unknown option/],
    [["--store", "sqlite:notes.txt"], 1, /notes\.txt is not a Belay store/],
    [["--store", "sqlite:notes.txt/a.db"], 1, /notes\.txt/],
    [["--output-schema", "notes.txt"], 2, /notes\.txt cannot be read as JSON/],
  ])("refuses %j in one line", async ([args, status, message], context) => {
    const notes = "Not a store, and longer than a database's header would be. ".repeat(3);
    const cli = await agentSandbox(context, [], { files: { "notes.txt": notes } });
    const result = await cli.run(["run", "Hi", ...args]);
    expect(result).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(ONE_LINE) });
    expect(result.stderr).toMatch(message);
    expect(cli.read("notes.txt")).toBe(notes);
  });

  test("leaves no session behind when it refuses", async (context) => {
    const cli = await agentSandbox(context, []);
    expect((await cli.prompt("Hi", "--tools", "read,rm")).stderr).toMatch(/no built-in tool "rm"/);
    expect((await cli.prompt("Hi", "--cwd", "nowhere")).stderr).toMatch(/nowhere is not a directory/);
    expect((await cli.prompt("Hi", "--skill", "none")).stderr).toMatch(/No skill is named "none"/);
    expect((await cli.prompt()).status).toBe(2);
    expect((await cli.run(["sessions", "--json"])).stdout).toBe("[]\n");
  });
});
