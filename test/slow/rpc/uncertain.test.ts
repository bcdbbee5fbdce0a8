import { expect, test } from "vitest";
import { createMessageConnection, ResponseError, StreamMessageReader, StreamMessageWriter } from "vscode-jsonrpc/node";
import { replies } from "../../rpc/host.js";
import { sandbox } from "../../support/cli.js";

const never = () => new Promise(() => {});
const PAY = ["pay", { order: 1 }];

/** A real server, with the session open. */
async function start(context, cli, execute, options) {
  const server = cli.start(["rpc", "--store", "sqlite:agent.db"]);
  const { stdin, stdout } = server.process;
  const reader = new StreamMessageReader(stdout);
  reader.partialMessageTimeout = 0;
  const connection = createMessageConnection(reader, new StreamMessageWriter(stdin));
  const answers = { ...replies(PAY, PAY, "Done"), "tool/execute": () => execute(server) };
  connection.onRequest((method, params) => answers[method](params));
  connection.listen();
  context.onTestFinished(() => connection.dispose());
  const call = (method, params) => connection.sendRequest(method, { sessionId: "s", ...params });
  await call("session/open", { hostAdapters: ["model"], events: [], hostTools: [{ name: "pay", ...options }] });
  return { server, call, prompt: () => call("lane/prompt", { prompt: "Pay", runId: "r" }) };
}

test.for([
  ["an error response", () => new ResponseError(1, "The bank timed out"), {}],
  ["a timeout", never, { timeoutMs: 50 }],
  ["a crash", (server) => server.process.kill("SIGKILL") && never(), {}],
])(
  "after %s the call is uncertain, its repeat waits, and settle ends the doubt",
  async ([, fail, options], context) => {
    const cli = sandbox(context);
    let payments = 0;
    const pay = (server) => ++payments && fail(server);
    let host = await start(context, cli, pay, options);
    let outcome = await Promise.race([host.prompt(), host.server.done.then(() => undefined)]);
    if (!outcome) {
      host = await start(context, cli, pay, options);
      outcome = await host.prompt();
    }
    expect(outcome).toMatchObject({ status: "suspended", reason: "approval" });
    const [{ callId }] = outcome.uncertain;
    const listed = await host.call("session/uncertainCalls");
    expect(listed).toEqual([{ lane: "main", callId, toolName: "pay", args: { order: 1 } }]);

    await host.call("lane/settle", { callId, status: "done", result: "Paid", by: "ana" });
    expect(await host.call("session/uncertainCalls")).toEqual([]);
    expect(await host.call("lane/resume")).toMatchObject({ status: "completed" });
    expect(payments).toBe(1);
    const again = host.call("lane/settle", { callId, status: "not_run" });
    await expect(again).rejects.toMatchObject({ data: { code: "call_not_uncertain" } });
  },
);
