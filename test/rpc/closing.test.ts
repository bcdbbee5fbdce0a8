import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { eventually } from "../support/cli.js";
import { tempTree } from "../support/temp-tree.js";
import { connect, raw, replies, request } from "./host.js";

const never = () => new Promise(() => {});
const onDisk = () => ({ defaults: { store: `sqlite:${join(tempTree({}), "a.db")}` } });
const hostTools = [{ name: "pay", recover: true }];

test.each([
  ["closes the input", (host) => host.input.end()],
  ["closes the output", (host) => host.output.destroy()],
])(
  "when the host %s, its tool in flight is interrupted, and the next server asks what became of it",
  async (_, leave) => {
    const options = onDisk();
    const first = connect({ ...replies(["pay"]), "tool/execute": never }, options);
    await first.open({ hostTools });
    first.prompt().catch(() => {});
    await eventually(() => expect(first.asked("tool/execute")).toHaveLength(1));
    leave(first);
    await first.server.closed;

    const second = connect(
      { ...replies([], "Done"), "tool/recover": () => ({ status: "done", result: "Found" }) },
      options,
    );
    expect((await second.open({ hostTools })).suspended).toEqual(["main"]);
    expect(await second.call("lane/resume")).toMatchObject({ text: "Done" });
    expect(await second.results()).toEqual(["Found"]);
    expect(second.asked("tool/recover")[0].idempotencyKey).toBe(first.asked("tool/execute")[0].idempotencyKey);
  },
);

test.each(["model/generate", "hook/run"])(
  "a run that waits on %s when the input closes stays resumable",
  async (method) => {
    const [options, answers] = [onDisk(), { ...replies("Done"), "hook/run": () => null }];
    const first = connect({ ...answers, [method]: never }, options);
    await first.open({ hooks: ["before_request"] });
    first.prompt().catch(() => {});
    await eventually(() => expect(first.asked(method)).toHaveLength(1));
    first.input.end();
    await first.server.closed;
    const second = connect(answers, options);
    await second.open();
    expect(await second.call("lane/resume")).toMatchObject({ text: "Done" });
  },
);

function piped(model, options = {}) {
  const server = raw("lines", { ...options, extensions: [(harness) => harness.setModel(model)] });
  server.send(request(1, "session/open", { sessionId: "s", model: "host/unused", hostTools }));
  server.send(request(2, "lane/prompt", { sessionId: "s", prompt: "Go" }));
  return server;
}

test("a prompt gets its answer however long it takes, though the input ends after its run has begun", async () => {
  const isPinged = () => expect(server.messages().at(-1).method).toBe("$/ping");
  const server = piped(scriptedModel(() => eventually(isPinged).then(() => "Done")));
  await eventually(() => expect(server.messages().at(-1).params.event.type).toBe("message_start"));
  expect((await server.end()).at(-1)).toMatchObject({ id: 2, result: { text: "Done" } });
});

test("a piped run stops short of a host's tool, which is then not in doubt", async () => {
  const [options, model] = [onDisk(), scriptedModel([{ toolCalls: [{ name: "pay" }] }, "Done"])];
  expect((await piped(model, options).end()).at(-1)).toMatchObject({
    id: 2,
    error: { data: { code: "harness_closed" } },
  });
  const extensions = [(harness) => harness.setModel(model)];
  const host = connect({ "tool/execute": () => ({ content: "Paid" }) }, { ...options, extensions });
  await host.open({ hostTools });
  await host.call("lane/resume");
  expect([await host.results(), host.asked("tool/recover")]).toEqual([["Paid"], []]);
});

test("a host that closes its session before the input does not wait for a silent model", async () => {
  const server = piped(scriptedModel(never));
  await eventually(() => expect(server.messages().at(-1).params.event.type).toBe("message_start"));
  server.send(request(3, "session/close", { sessionId: "s" }));
  expect((await server.end()).find(({ id }) => id === 2).error.data.code).toBe("harness_closed");
});

test("a host that dies is found out, though its run is silent", async () => {
  const server = piped(scriptedModel(never));
  await eventually(() => expect(server.messages().at(-1).params.event.type).toBe("message_start"));
  // As with a pipe, only a write shows that the reader has gone.
  server.output._write = (_chunk, _encoding, done) => done(new Error("EPIPE"));
  await server.end();
  expect(server.output.errored.message).toBe("EPIPE");
});

test("a script that ends by closing its session gets its prompt's answer first", async () => {
  const server = piped(scriptedModel(() => sleep(100, "Done")));
  server.send(request(3, "lane/close", { sessionId: "s" }));
  expect((await server.end()).slice(-2)).toMatchObject([
    { id: 2, result: { text: "Done" } },
    { id: 3, result: null },
  ]);
});

test("a piped request that needs the host's storage is refused", async () => {
  const server = raw("lines");
  server.send(request(1, "session/open", { hostAdapters: ["storage", "model"] }));
  expect((await server.end()).at(-1)).toMatchObject({ id: 1, error: { data: { code: "storage_failed" } } });
});
