import { PassThrough } from "node:stream";
import { memoryEnv, memoryStorage } from "belay-harness";
import { nodeEnv } from "belay-harness/node";
import { fileSystemConformance, shellConformance, storageConformance } from "belay-harness/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { createMessageConnection, ResponseError, StreamMessageReader, StreamMessageWriter } from "vscode-jsonrpc/node";
import { hostFileSystem, hostShell } from "../../src/rpc/host/env.js";
import { Host } from "../../src/rpc/host/host.js";
import { hostStorage } from "../../src/rpc/host/storage.js";
import { Inbox } from "../../src/rpc/wire/inbox.js";
import { Outbox } from "../../src/rpc/wire/outbox.js";
import { tempTree } from "../support/temp-tree.js";
import { connect, replies } from "./host.js";

/** A host's answers, as the reference page describes them. */
function answersFrom({ storage, env, notify }) {
  const handles = new Map();
  const value = async (pending) => {
    const result = await pending;
    if (!result.ok) throw new ResponseError(-32000, result.error.message, { code: result.error.code });
    return result.value;
  };
  return {
    "storage/open": async ({ sessionId, handle, readOnly }) =>
      void handles.set(handle, await value(storage.open(sessionId, { readOnly }))),
    "storage/append": ({ handle, items, expectedSeq, sync }) =>
      value(handles.get(handle).append(items, { expectedSeq, sync })),
    "storage/read": ({ handle, ...query }) => value(handles.get(handle).read(query)),
    "storage/latest": ({ handle, keyPrefix }) => value(handles.get(handle).latest(keyPrefix)),
    "storage/close": ({ handle }) => value(handles.get(handle).close()),
    "storage/list": () => value(storage.list()),
    "storage/delete": ({ sessionId }) => value(storage.delete(sessionId)),
    "fileSystem/readFile": async ({ path, offset, length }) =>
      Buffer.from(await value(env.readFile(path, length === undefined ? undefined : { offset, length }))).toString(
        "base64",
      ),
    "fileSystem/writeFile": ({ path, data }) => value(env.writeFile(path, Buffer.from(data, "base64"))),
    "fileSystem/stat": ({ path }) => value(env.stat(path)),
    "fileSystem/readDir": ({ path }) => value(env.readDir(path)),
    "fileSystem/realPath": ({ path }) => value(env.realPath(path)),
    "shell/exec"({ streamId, command }, token) {
      const stop = new AbortController();
      token.onCancellationRequested(() => stop.abort());
      return value(
        env.exec(command, { signal: stop.signal, onOutput: (text) => notify("shell/output", { streamId, text }) }),
      );
    },
  };
}

/** The server's end of a connection to a host that has these ports. */
function hostWith(ports) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const host = new Host(new Outbox(output, "headers", () => {}));
  new Inbox(input, host.outbox, {
    response: (...response) => host.answered(...response),
    progress: (method, params) => method === "shell/output" && !host.report(params),
  });
  const far = createMessageConnection(new StreamMessageReader(output), new StreamMessageWriter(input));
  const answers = answersFrom({ ...ports, notify: far.sendNotification });
  far.onRequest((method, params, token) => answers[method](params, token));
  far.listen();
  onTestFinished(() => far.dispose());
  return host;
}

function hostEnv() {
  const env = nodeEnv({ cwd: tempTree({}) });
  const host = hostWith({ env });
  return { ...hostFileSystem(host, "s", env.cwd), ...hostShell(host, "s") };
}

describe.each([
  ["storage", storageConformance(() => hostStorage(hostWith({ storage: memoryStorage() })))],
  ["file system", fileSystemConformance(hostEnv)],
  ["shell", shellConformance(hostEnv)],
])("the host's %s", (_, checks) => {
  for (const { name, run } of checks) test(name, run);
});

test("a run completes with storage, files, shell and model all on the host's side", async () => {
  const [storage, env] = [memoryStorage(), memoryEnv({ commands: { make: "Built" } })];
  const notify = (...args) => host.connection.sendNotification(...args);
  const script = [
    ["write", { path: "a", content: "é" }],
    ["read", { path: "a" }],
    ["bash", { command: "make" }],
    "Done",
  ];
  const host = connect({ ...answersFrom({ storage, env, notify }), ...replies(...script) });
  const hostAdapters = ["storage", "fileSystem", "shell", "model"];
  await host.open({ hostAdapters, cwd: env.cwd, tools: ["write", "read", "bash"] });
  expect(await host.prompt()).toMatchObject({ status: "completed", text: "Done" });
  await host.call("session/close");
  await host.open({ hostAdapters, readOnly: true });
  expect((await host.results()).slice(1)).toEqual([expect.stringContaining("é"), expect.stringContaining("Built")]);
});

test("the host's model says whether a failure is worth another attempt, and a bad reply fails the run", async () => {
  const answers = [new ResponseError(1, "Busy", { kind: "transient" }), "Done", { txet: "Hello" }];
  const host = connect({ "model/generate": () => answers.shift() });
  await host.open({ retry: { baseDelayMs: 1 } });
  expect(await host.prompt()).toMatchObject({ text: "Done" });
  expect(await host.prompt()).toMatchObject({ status: "failed", error: { message: expect.stringContaining("txet") } });
});

test.each([
  [{ ok: false, error: { code: "session_fenced", message: "Taken" } }, "session_fenced"],
  [{ ok: false }, "storage_failed"],
  [{ ok: true, error: "Full" }, "storage_failed"],
  [{ error: "Full" }, "storage_failed"],
  [false, "storage_failed"],
  [{ ok: true }, undefined],
  [{ ok: true, value: null }, undefined],
])("a write that is answered with %j has the error %s", async (value, code) => {
  const handle = { append: () => ({ ok: true, value }) };
  const storage = hostStorage(hostWith({ storage: { open: () => ({ ok: true, value: handle }) } }));
  const written = await (await storage.open("s")).value.append([], { expectedSeq: 0, sync: true });
  expect([written.ok, written.error?.code]).toEqual([!code, code]);
});

test("a model may answer with a Result, and content may be a string", async () => {
  const answers = [
    { ok: false, error: { code: "transient", message: "Busy" } },
    { ok: true, value: { toolCalls: [{ name: "pay" }] } },
    { content: "Done" },
  ];
  const host = connect({ "model/generate": () => answers.shift(), "tool/execute": () => "Paid" });
  await host.open({ retry: { baseDelayMs: 1 }, hostTools: [{ name: "pay" }] });
  expect([(await host.prompt()).text, await host.results()]).toEqual(["Done", ["Paid"]]);
});

test.each([
  [undefined, true],
  [{ code: "spawn_failed" }, false],
])("when the host's shell fails with %j, that the command is uncertain is %s", async (data, uncertain) => {
  const fail = () => new ResponseError(1, "The connection dropped", data);
  const host = connect({ ...replies(["bash", { command: "deploy" }], "Done"), "shell/exec": fail });
  await host.open({ hostAdapters: ["shell", "model"], tools: ["bash"] });
  await host.prompt();
  expect(host.events.find(({ type }) => type === "tool_end")).toMatchObject({ isError: true, uncertain });
});

test("an incremental model is sent each message once", async () => {
  const answers = [{ toolCalls: [{ name: "pay" }] }, { toolCalls: [{ name: "pay" }] }, "Done"];
  const host = connect({ "model/generate": () => answers.shift(), "tool/execute": () => "Paid" });
  await host.open({ incremental: true, hostTools: [{ name: "pay" }] });
  await host.prompt();
  const sent = host.asked("model/generate").map(({ kept, request }) => `${kept}+${request.messages.length}`);
  expect(sent).toEqual(["0+1", "1+2", "3+2"]);
});

test("a turn with a fixed system prompt is two commits, of which one is synced", async () => {
  const commits = [];
  const host = connect({
    ...answersFrom({ storage: memoryStorage() }),
    ...replies(["work", {}], ["work", {}], "Done"),
    "tool/execute"() {
      commits.push(host.asked("storage/append").length);
      return "Worked";
    },
  });
  await host.open({ hostAdapters: ["model", "storage"], hostTools: [{ name: "work" }], systemPrompt: "Work." });
  await host.prompt();
  const syncs = host.asked("storage/append").map(({ sync }) => sync);
  expect(syncs.slice(...commits), "between two calls of the tool").toEqual([false, true]);
});
