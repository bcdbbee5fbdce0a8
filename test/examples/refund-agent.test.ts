import { execFile } from "node:child_process";
import { join } from "node:path";
import { memoryStorage, Session } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { refundAgent } from "../../examples/refund-agent/agent.mjs";
import { ledger } from "../../examples/refund-agent/ledger.mjs";
import { providerServer } from "../support/provider-server.js";
import { calls, latch, scratchDir } from "../support/rig.js";

const node = (script, args, options = {}) =>
  new Promise((resolve) => {
    execFile(process.execPath, [join(import.meta.dirname, script), ...args], options, (error, stdout) =>
      resolve(error?.signal ?? stdout),
    );
  });
const agent = (options) =>
  node("refund-process.mjs", [JSON.stringify(options)]).then((out) => (out === "SIGKILL" ? out : JSON.parse(out)));
const ledgerIn = (dir) => ledger(join(dir, "ledger.jsonl"));
const refund = ["issue_refund", { order: "1042" }];

test.each([
  ["before", 0, "suspended"],
  ["during", 1, "suspended"],
  ["after", 1, "completed"],
])("killed %s the effect, with a model that retries, it makes %i refunds", async (kill, count, status) => {
  const dir = scratchDir();
  expect(await agent({ dir, kill })).toBe("SIGKILL");
  const outcome = await agent({ dir });
  expect([outcome.status, outcome.uncertain?.length]).toEqual([status, status === "suspended" ? 1 : undefined]);
  expect(ledgerIn(dir).refunds()).toHaveLength(count);
});

test.each(["before", "during", "after"])("killed %s the effect, with recover, it makes exactly one", async (kill) => {
  const dir = scratchDir();
  expect(await agent({ dir, kill, canRecover: true })).toBe("SIGKILL");
  expect((await agent({ dir, canRecover: true })).text).toBe("Refunded.");
  expect(ledgerIn(dir).refunds()).toHaveLength(1);
});

test("of two processes that approve, one refunds", async () => {
  const shared = { dir: scratchDir(), order: "50000" };
  const [{ callId: approve }] = (await agent(shared)).pending;
  const answers = await Promise.all([agent({ ...shared, approve }), agent({ ...shared, approve })]);
  expect(answers.map(({ text, code }) => text ?? code).sort()).toEqual([
    "Refunded.",
    expect.stringMatching(/^(session_locked|approval_not_pending)$/),
  ]);
  expect(ledgerIn(shared.dir).refunds()).toHaveLength(1);
});

test("two lanes, parallel calls and forks that ask for one order make one refund", async () => {
  const real = ledgerIn(scratchDir());
  const [paid, answered] = [latch(), latch()];
  const payments = {
    total: real.total,
    refund: (...args) =>
      real
        .refund(...args)
        .then(paid.open)
        .then(() => answered.opened),
  };
  const model = scriptedModel(({ messages }) => (messages.at(-1).role === "user" ? calls(refund, refund) : "Done."));
  const open = async (session) => (await refundAgent({ session, model, payments })).harness;
  const harness = await open(await Session.open(memoryStorage()));
  const runs = [harness.prompt("Refund"), (await harness.createLane("other")).prompt("Refund")];
  await paid.opened;
  const forkedMidway = await open(await harness.session.fork());
  answered.open("receipt");
  expect((await Promise.all(runs)).map((outcome) => outcome.text)).toEqual(["Done.", "Done."]);
  expect((await forkedMidway.prompt("Refund")).reason).toBe("approval");
  expect((await (await open(await harness.session.fork())).prompt("Refund")).text).toBe("Done.");
  expect(real.refunds()).toHaveLength(1);
});

test("its main program refunds through a real SDK", async () => {
  const cwd = scratchDir();
  const server = await providerServer([calls(refund), "Refunded."]);
  const env = { ANTHROPIC_API_KEY: server.apiKey, ANTHROPIC_BASE_URL: server.baseURL };
  const out = await node("../../examples/refund-agent/main.mjs", ["Refund order 1042"], { cwd, env });
  await server.close();
  expect([out, ledgerIn(cwd).refunds().length]).toEqual([expect.stringContaining("Refunded."), 1]);
});
