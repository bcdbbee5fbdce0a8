import { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/cli.js";
import { agentSandbox, bash, call, SLOW } from "../support/cli-agent.js";

/** An editor on the official SDK, which answers each request for permission with the next of `answers`. */
async function editorOf(cli, { answers = [], args = [] } = {}) {
  const child = cli.start(["acp", ...cli.flags.slice(2), ...args], { cwd: cli.root });
  const [updates, asked] = [[], []];
  const input = Readable.toWeb(child.process.stdout).pipeThrough(new TextEncoderStream());
  const { agent } = client()
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", ({ params }) => {
      asked.push(params);
      const optionId = answers.shift();
      return optionId ? { outcome: { outcome: "selected", optionId } } : new Promise(() => {});
    })
    .connect(ndJsonStream(Writable.toWeb(child.process.stdin), input));
  await agent.request("initialize", { protocolVersion: 1 });
  const place = { cwd: cli.cwd, mcpServers: [] };
  const of = (kind) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  const editor = {
    ...{ child, agent, asked, of, sessionId: undefined },
    said: () =>
      of("agent_message_chunk")
        .map(({ content }) => content.text)
        .join(""),
    async open(more = {}) {
      editor.sessionId = (await agent.request("session/new", { ...place, ...more })).sessionId;
      return editor;
    },
    async load(sessionId) {
      await agent.request("session/load", { ...place, sessionId });
      return Object.assign(editor, { sessionId });
    },
    async prompt(text, ...blocks) {
      const prompt = [{ type: "text", text }, ...blocks];
      return (await agent.request("session/prompt", { sessionId: editor.sessionId, prompt })).stopReason;
    },
    cancel: () => agent.notify("session/cancel", { sessionId: editor.sessionId }),
  };
  return editor;
}
const opened = async (cli, options) => (await editorOf(cli, options)).open();
const kindsOf = ({ options }) => options.map(({ kind }) => kind);
const lastText = (cli) => cli.server.requests.at(-1).messages.at(-1).text;

const TOOLS = `export default (harness) => {
  console.log("Not a message of the protocol.");
  const add = (name, execute, more) =>
    harness.addTool({ name, description: name, parameters: { type: "object" }, replay: "safe", execute, ...more });
  add("nap", ({ ms }, ctx) => ctx.sleep(ms).then(() => "Rested"));
  add("later", ({ ms }, ctx) => ctx.sleep(ms).then(() => "Rested"), { background: true });
  add("parcel", (_, ctx) => ctx.waitFor("parcel"));
};`;
const withTools = async (context, script) => {
  const cli = await agentSandbox(context, script, { files: { "tools.mjs": TOOLS } });
  return { cli, editor: await opened(cli, { args: ["--extension", cli.at("tools.mjs")] }) };
};

describe("belay acp", { timeout: 120_000 }, () => {
  test("streams a reply, and shows an edit as a diff before it is allowed", async (context) => {
    const edit = call("edit", { path: "a.txt", oldText: "red", newText: "green", replaceAll: true });
    const cli = await agentSandbox(context, [edit, { text: ["Do", "ne."] }], { files: { "a.txt": "red red\n" } });
    const editor = await opened(cli, { answers: ["allow"] });
    const attached = { type: "resource", resource: { uri: "file:///notes.md", text: "Use green." } };
    expect(await editor.prompt("Recolour", attached)).toBe("end_turn");
    const diff = { type: "diff", path: cli.at("a.txt"), oldText: "red red\n", newText: "green green\n" };
    expect(editor.asked[0].toolCall.content).toEqual([diff]);
    expect(cli.read("a.txt")).toBe("green green\n");
    expect(editor.of("tool_call")).toMatchObject([{ kind: "edit", title: "edit a.txt", status: "pending" }]);
    expect(editor.of("tool_call_update").flatMap(({ status }) => status ?? [])).toEqual(["in_progress", "completed"]);
    expect(editor.of("agent_message_chunk").map(({ content }) => content.text)).toEqual(["Do", "ne."]);
    expect(cli.server.requests[0].messages[0].text).toContain("Use green.");
  });

  test("shows the diff of each change that needs no permission", async (context) => {
    const toolCalls = ["one", "two"].map((content) => ({ name: "write", args: { path: "a", content } }));
    const editor = await opened(await agentSandbox(context, [{ toolCalls }, "Done."]), { args: ["--yes"] });
    await editor.prompt("Go");
    expect(editor.of("tool_call_update").flatMap(({ content }) => content ?? [])).toMatchObject([
      { oldText: null, newText: "one" },
      { oldText: "one", newText: "two" },
    ]);
  });

  test("runs no denied command, and asks only once for one that is always allowed", async (context) => {
    const cli = await agentSandbox(context, [bash("touch no"), bash("echo >> yes"), bash("echo >> yes"), "Done."]);
    const editor = await opened(cli, { answers: ["deny", "always"] });
    await editor.prompt("Go");
    expect(cli.read("no")).toBeUndefined();
    expect(cli.read("yes")).toBe("\n\n");
    expect(editor.of("tool_call_update")[0].status).toBe("failed");
  });

  test("cancels a running command and an unanswered request, and takes the next prompt", async (context) => {
    const cli = await agentSandbox(context, [bash(`echo live; ${SLOW}`), bash("touch no"), "Done."]);
    const editor = await opened(cli, { answers: ["allow"] });
    const running = editor.prompt("Go");
    await eventually(() => expect(editor.of("tool_call_update").at(-1).content[0].content.text).toBe("```\nlive\n```"));
    await expect(editor.prompt("Meanwhile")).rejects.toThrow("at work on a prompt");
    editor.cancel();
    expect(await running).toBe("cancelled");
    expect(editor.said()).toContain("may or may not have taken effect");
    const asking = editor.prompt("Again");
    await eventually(() => expect(editor.asked).toHaveLength(2));
    editor.cancel();
    expect(await asking).toBe("cancelled");
    expect(await editor.prompt("Finish")).toBe("end_turn");
    expect(cli.read("no")).toBeUndefined();
  });

  test("loads a session that was killed in a command, and asks before the repeat", async (context) => {
    const cli = await agentSandbox(context, [call("bash", { command: SLOW }, "Starting."), bash(SLOW), "Done."]);
    const first = await opened(cli, { answers: ["always"] });
    first.prompt("Go").catch(() => {});
    await eventually(() => expect(cli.read("starts")).toBe("started\n"));
    first.child.process.kill("SIGKILL");
    await first.child.done;

    const editor = await editorOf(cli, { answers: ["deny"] });
    const { sessions } = await editor.agent.request("session/list", { cwd: cli.cwd });
    expect(sessions).toMatchObject([{ sessionId: first.sessionId, title: "Go" }]);
    await editor.load(first.sessionId);
    expect(editor.of("user_message_chunk")[0].content.text).toBe("Go");
    expect(editor.said()).toMatch(/^Starting\.\s+This run was left open/);
    expect(await editor.prompt("Go on")).toBe("end_turn");
    expect(kindsOf(editor.asked[0])).toEqual(["allow_once", "reject_once"]);
    expect(cli.read("starts")).toBe("started\n");
    expect(cli.server.requests[1].messages.at(-1).text).toBe("Go on");
  });

  test("leaves a run open when the editor leaves, and asks its question again", async (context) => {
    const cli = await agentSandbox(context, [bash("echo >> ran"), "Done."]);
    const first = await opened(cli);
    first.prompt("Go").catch(() => {});
    await eventually(() => expect(first.asked).toHaveLength(1));
    first.child.process.stdin.end();
    expect((await first.child.done).status).toBe(0);
    const editor = await (await editorOf(cli, { answers: ["allow"] })).load(first.sessionId);
    expect(await editor.prompt("Go on")).toBe("end_turn");
    expect(cli.read("ran")).toBe("\n");
  });

  test("shows a question, and takes the next message as its answer, even after the session was closed", async (context) => {
    const cli = await agentSandbox(context, [call("ask_user", { question: "Which order?" }), "Thanks."]);
    const editor = await opened(cli, { args: ["--tools", "ask_user"] });
    expect(await editor.prompt("Go")).toBe("end_turn");
    await editor.agent.request("session/close", { sessionId: editor.sessionId });
    await editor.load(editor.sessionId);
    expect(editor.said().match(/Which order/g)).toHaveLength(2);
    await editor.prompt("1042");
    expect(cli.results()).toEqual(["1042"]);
  });

  test("stays through a timer, lets a long one be cancelled, and hands back a wait for a signal", async (context) => {
    const script = [call("nap", { ms: 1500 }), "Awake.", call("nap", { ms: 1e9 }), call("parcel")];
    const { editor } = await withTools(context, script);
    expect(await editor.prompt("Go")).toBe("end_turn");
    expect(editor.said()).toMatch(/Awake\.$/);
    const sleeping = editor.prompt("Sleep");
    await eventually(() => expect(editor.said()).toMatch(/Awake\.\s+Waiting until/));
    editor.cancel();
    expect(await sleeping).toBe("cancelled");
    expect(await editor.prompt("Wait")).toBe("end_turn");
    expect(editor.said()).toContain("Waiting for the signal parcel");
  });

  test("goes on talking while a background call sleeps", async (context) => {
    const { cli, editor } = await withTools(context, [call("later", { ms: 1e9 }), "Begun.", "Hello."]);
    expect(await editor.prompt("Go")).toBe("end_turn");
    expect(await editor.prompt("Hi")).toBe("end_turn");
    expect(lastText(cli)).toBe("Hi");
  });

  test("says that the provider is down, and stays until it is cancelled", async (context) => {
    const down = { status: 429, error: "Slow down.", headers: { "retry-after": "3600" } };
    const editor = await opened(await agentSandbox(context, [down, "Back."]));
    const waiting = editor.prompt("Go");
    await eventually(() => expect(editor.said()).toContain("The provider is down"));
    editor.cancel();
    expect(await waiting).toBe("cancelled");
    expect(await editor.prompt("Again")).toBe("end_turn");
  });

  test("follows the tools and instructions of the editor's MCP servers, and names one that fails", async (context) => {
    const later = async () => {
      await sleep(1000);
      return call("ls");
    };
    const script = [
      ({ tools }) => call(tools.find((name) => name.endsWith("unlock"))),
      later,
      () => ({ text: "Cut", stop: "length" }),
    ];
    const cli = await agentSandbox(context, (request) => script.shift()(request));
    const args = [fileURLToPath(new URL("../support/mcp-modern-server.mjs", import.meta.url)), "stdio"];
    const server = { name: "mine", command: process.execPath, args, env: [] };
    const editor = await editorOf(cli, { answers: ["allow"] });
    await editor.open({ mcpServers: [server, { ...server, name: "broken", command: cli.at("missing") }] });
    expect(await editor.prompt("Go")).toBe("max_tokens");
    expect(cli.server.requests[0].system).toContain("Unlock before a refund.");
    expect(cli.server.requests[0].tools.join()).not.toContain("refund");
    expect(cli.server.requests[2].tools.join()).toContain("refund");
    expect(editor.said()).toContain("Skipped MCP server broken");
  });

  test("says in words what is wrong", async (context) => {
    const cli = await agentSandbox(context, () => ({ status: 401, error: "That key is revoked." }));
    const editor = await editorOf(cli);
    await expect(editor.load("none")).rejects.toMatchObject({ code: -32002 });
    await expect(editor.open({ cwd: "relative" })).rejects.toThrow("absolute path");
    await expect(editor.open({ cwd: cli.at("missing") })).rejects.toThrow("not a directory that exists");
    expect((await cli.run(["sessions", "--json"])).stdout).not.toContain('"id"');
    await expect((await editor.open()).prompt("Go")).rejects.toThrow("That key is revoked.");
  });
});
