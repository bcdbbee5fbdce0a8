import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BIN, eventually } from "../support/cli.js";
import { agentSandbox, bash, call, SLOW } from "../support/cli-agent.js";

const hasTmux = spawnSync("tmux", ["-V"]).status === 0;

/** Runs `belay` in a real terminal, on a tmux server of its own. */
function terminal(context, cli, args, command = '"$@"') {
  const env = { ...cli.env, LANG: "C.UTF-8" };
  const tmux = (...words) =>
    execFileSync("tmux", ["-u", "-S", join(cli.root, "tmux"), ...words], { env, encoding: "utf8" });
  const script = `trap : INT; ${command}; echo "exit $?"; read`;
  const size = ["-x", "80", "-y", "24"];
  tmux(
    "-f",
    "/dev/null",
    "new",
    "-d",
    ...size,
    "-c",
    cli.cwd,
    "bash",
    "-c",
    script,
    "bash",
    process.execPath,
    BIN,
    ...args,
  );
  context.onTestFinished(() => tmux("kill-server"));
  const screen = () => tmux("capture-pane", "-p", "-S", "-").trimEnd();
  return {
    screen,
    sees: (pattern) => eventually(() => expect(screen()).toMatch(pattern)),
    press: (...keys) => tmux("send-keys", ...keys),
    say: (text) => tmux("send-keys", "-l", `${text}\r`),
    paste: (text) => tmux("set-buffer", text, ";", "paste-buffer", "-p"),
  };
}

describe.skipIf(!hasTmux).concurrent("in a terminal (needs tmux)", { timeout: 120_000 }, () => {
  test("run shows each diff or command and asks, shows the answer once", async (context) => {
    const script = [
      call("edit", { path: "a", oldText: "red", newText: "green" }),
      bash("touch made"),
      "All \x1b[2Jdone.",
    ];
    const cli = await agentSandbox(context, script, { files: { a: "red\nblue\n" } });
    const { sees, say, screen } = terminal(context, cli, ["run", "Go", ...cli.flags]);
    await sees(/edit "a"\n {2}-red\n {2}\+green\n {3}blue\nAllow it\?/);
    say("y");
    await sees(/\$ touch made\nAllow it\?/);
    say("n");
    await sees(/exit 0/);
    expect(screen().match(/All .*done/g)).toEqual(["All \\u001b[2Jdone"]);
    expect(["a", "made"].map(cli.read)).toEqual(["green\nblue\n", undefined]);
  });

  test.for([
    ["C-c", /Aborted\.\nexit 130/],
    ["C-d", /belay approve.*exit 3/s],
  ])("%s at a question", async ([key, ending], context) => {
    const cli = await agentSandbox(context, [bash("touch made")]);
    const { sees, press } = terminal(context, cli, ["run", "Go", ...cli.flags]);
    await sees(/Allow it\?/);
    press(key);
    await sees(ending);
    expect(cli.read("made")).toBeUndefined();
  });

  test("chat asks for approval, shows progress, steers, aborts and takes a paste", async (context) => {
    const script = [
      bash(`echo working; ${SLOW}`),
      "Steered.",
      { text: Array(12).fill("Half "), fault: "stall" },
      "Pasted.",
    ];
    const cli = await agentSandbox(context, script);
    const { sees, say, press, paste } = terminal(context, cli, ["chat", ...cli.flags]);
    await sees(/openai-compatible\/test · context \d+% · 0 tokens/);
    say("Start");
    await sees(/\$ echo working.*Allow it\?/s);
    say("y");
    await sees(/│ working/);
    say("Be quick");
    await sees(/Queued: Be quick/);
    cli.write("go", "");
    await sees(/› Be quick\n\nSteered\.\n─+\n›\n.* · [1-9][\d,]* tokens/);
    say("Talk");
    await sees(/Half Half/);
    press("Escape");
    await sees(/Half\nAborted\.\n─/);
    paste("one\n\ttwo");
    await sees(/› one\n +two\n/);
    press("Enter");
    await sees(/Pasted\./);
    expect(cli.server.requests.at(-1).messages.at(-1).text).toMatch(/one\n\ttwo$/);
    press("C-d");
    await sees(/Pasted\.\nCome back with: belay chat --session s\nexit 0$/);
  });

  test("chat has commands for the model, the tree, compaction, skills and templates", async (context) => {
    const files = {
      ".belay/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies up\n---\nSweep the floor.",
      ".belay/prompts/greet.md": "Greet $1.",
    };
    const cli = await agentSandbox(context, ["Hello.", "Swept.", "Other way.", "A summary."], { files });
    const { sees, say, press } = terminal(context, cli, ["chat", ...cli.flags]);
    const idleAfter = (text) => sees(new RegExp(`${text}[^\\n]*\\n─`));
    await sees(/context/);
    say("/greet everyone");
    await idleAfter("› Greet everyone\\.\\n\\nHello");
    press("/ti", "Tab", "now", "Enter");
    await idleAfter("› /tidy now\\n\\nSwept");
    say("/tree 2");
    await idleAfter("Now after: Hello");
    say("/model openai-compatible/second");
    await sees(/openai-compatible\/second · context/);
    say("Instead");
    await idleAfter("Other way");
    expect(cli.server.requests.at(-1)).toMatchObject({ body: { model: "second" }, messages: { length: 3 } });
    say("/tree");
    await idleAfter("3 ├ › /tidy now\\n.*Swept\\.\\n +5 ├ › Instead\\n.*\\n/tree N");
    say("/compact");
    await idleAfter("Compacted to");
  });

  test("chat goes on after Ctrl-Z and fg, and leaves no empty session", async (context) => {
    const cli = await agentSandbox(context, []);
    const { sees, say, press } = terminal(context, cli, ["chat", ...cli.flags], 'set -m; "$@"; read; fg >/dev/null');
    await sees(/context/);
    press("C-z");
    await sees(/Stopped/);
    press("Enter");
    await sees(/Stopped.*context/s);
    say("/exit");
    await sees(/exit 0/);
    expect((await cli.run(["sessions", "--json"])).stdout).toBe("[]\n");
  });

  test("chat takes the next message as a question's answer, and wakes a background call by itself", async (context) => {
    const nap = `export default (harness) => harness.addTool({ name: "nap", description: "", parameters: {},
      replay: "safe", background: true, execute: (_, ctx) => ctx.sleep(500).then(() => "Rested") });`;
    const script = [call("ask_user", { question: "Which order?" }), call("nap"), "Napping.", "Awake."];
    const cli = await agentSandbox(context, script, { files: { "nap.mjs": nap } });
    const { sees, say } = terminal(context, cli, [
      "chat",
      ...cli.flags,
      "--tools",
      "ask_user",
      "--extension",
      "nap.mjs",
    ]);
    await sees(/context/);
    say("Go");
    await sees(/Which order\?\nType your answer/);
    say("1042");
    await sees(/Napping\..*Awake\./s);
    expect(cli.results()[0]).toBe("1042");
  });

  test("chat keeps typed text from a question, gives it back on an abort, and remembers what is allowed", async (context) => {
    const script = [bash(SLOW), bash(SLOW), bash(`${SLOW}; touch chained`), "Fresh."];
    const cli = await agentSandbox(context, script);
    const { sees, say, press } = terminal(context, cli, ["chat", ...cli.flags]);
    await sees(/context/);
    say("Go");
    await sees(/always for this command/);
    say("a");
    await sees(/Running bash/);
    press("-l", "yes");
    await sees(/› yes/);
    cli.write("go", "");
    await sees(/touch chained\nA question waits/);
    expect(cli.read("starts")).toBe("started\nstarted\n");
    press("Enter");
    await sees(/Queued: yes\nAllow it\?/);
    press("Escape");
    await sees(/Aborted\.\n─+\n› yes/);
    expect(cli.read("chained")).toBeUndefined();

    press("C-c");
    say("/new");
    await sees(/Come back with.*\nSession \w{10}.* 0 tokens/s);
    press("Up", "Up", "C-j", "again", "Enter");
    await sees(/Fresh\./);
    expect(cli.server.requests.at(-1).messages.map(({ text }) => text)).toEqual(["yes\nagain"]);
  });

  test("chat offers to resume what a crash left in this directory", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW), "Finished."]);
    const crashed = cli.start(["run", "Go", "--yes", ...cli.flags], { input: "" });
    await eventually(() => expect(cli.read("starts")).toBeDefined());
    crashed.process.kill("SIGKILL");
    await crashed.done;
    const { sees, say } = terminal(context, cli, ["chat"]);
    await sees(/Session s was left open here.*Resume it\?/s);
    say("y");
    await sees(/Finished\.\nUncertain: bash echo started/);
    expect(cli.read("starts")).toBe("started\n");
  });
});
