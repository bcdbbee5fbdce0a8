import { Readable } from "node:stream";
import { AgentHarness, getModel, memoryStorage, Session } from "belay-harness";
import { expect, onTestFinished, test } from "vitest";
import { openSource } from "../../../src/cli/import/source.js";
import { providerServer } from "../../support/provider-server.js";
import { call, lines, rig, spyTool } from "../../support/rig.js";

const usage = { input: 100, output: 10, cacheRead: 0, cacheWrite: 0, cost: { total: 0.01 } };
const text = (words) => ({ type: "text", text: words });
const asks = (id, name, args = {}) => ({ type: "toolCall", id, name, arguments: args });
const message = (role, fields) => ({ type: "message", message: { role, ...fields } });
const user = (content) => message("user", { content });
const reply = (content, stopReason = "stop", more = {}) =>
  message("assistant", { content, stopReason, provider: "anthropic", model: "m", usage, ...more });
const result = (toolCallId, words) => message("toolResult", { toolCallId, content: [text(words)], isError: false });

/** From version 2 on, the nth entry has the id `en`, and follows the one before it unless it says otherwise. */
function piFile(entries, version = 3) {
  const header = { type: "session", id: "from-pi", cwd: "/their/project", ...(version > 1 && { version }) };
  const placed = entries.map((entry, index) => ({
    ...(version > 1 && { id: `e${index + 1}`, parentId: index > 0 ? `e${index}` : null }),
    timestamp: "2025-03-01T10:00:00.000Z",
    ...entry,
  }));
  return [header, ...placed].map((line) => `${JSON.stringify(line)}\n`).join("");
}

async function imported(file, storage = memoryStorage()) {
  const warnings = [];
  const { pieces } = await openSource(Readable.from([Buffer.from(file)]), "f", (warning) => warnings.push(warning));
  const session = await Session.import(storage, "s", pieces);
  onTestFinished(() => session.close());
  return { session, warnings, seen: lines((await session.buildContext()).messages) };
}

const UNTIDY = [
  message("system", { content: "", sections: { cwd: "/their/project" }, toolsAdded: [{ name: "bash" }] }),
  { type: "model_change", provider: "far-away", modelId: "unheard-of" },
  { type: "thinking_level_change", thinkingLevel: "off" },
  user("start"),
  reply([{ type: "thinking", thinking: "unsigned" }, asks("call_0", "read"), asks("call_0", "a.b")], "toolUse"),
  result("call_0", "first"),
  result("call_0", "second"),
  reply([{ type: "thinking", thinking: "", thinkingSignature: "theirs" }, text(""), asks("call_0", "ls")], "toolUse"),
  result("call_0", "third"),
  result("nobody|asked", "stray"),
  reply([]),
  reply([text("half"), asks("x", "write")], "error", { errorMessage: "Overloaded" }),
  user([text("again")]),
  reply([text("so far"), asks("y", "write")], "aborted"),
  message("bashExecution", { command: "make", output: "no rule", exitCode: 2 }),
  message("bashExecution", { command: "private", output: "", excludeFromContext: true }),
  { type: "custom_message", customType: "x", content: "injected" },
  message("hookMessage", { content: [text("hooked")] }),
  message("invented", {}),
  user(null),
  reply([asks("z", "deploy", { order: "7" })], "toolUse"),
];

test.each([1, 2, 3])("version %i reads as the conversation that pi would send", async (version) => {
  const { seen, warnings, session } = await imported(`${piFile(UNTIDY, version)}{"type":"mess`);
  expect(seen).toEqual([
    "user: start",
    "assistant: (read)(a.b)",
    "result: first",
    "result: second",
    "assistant: (ls)",
    "result: third",
    "user: again",
    "assistant: so far",
    "user: I ran this in the shell:\n$ make\nno rule\nIts exit status was 2.",
    "user: injected",
    "user: hooked",
    "user: ",
    "assistant: (deploy)",
    "error: This call has no result. It may or may not have run.",
  ]);
  expect(warnings).toEqual([
    'Line 20 is of an unknown kind, "invented". No model will see these.',
    "Line 23 is not a whole JSON object, and was left out.",
  ]);
  const stored = JSON.stringify(await session.entries());
  expect(stored).toMatch(/unsigned.*stray.*Overloaded.*private/);
  expect(stored).not.toMatch(/their/);
  expect(Object.keys(await session.buildContext())).toEqual(["messages"]);
});

test.each(["anthropic", "openai", "openai-compatible"])(
  "it takes a prompt and a compaction on %s",
  async (provider) => {
    const server = await providerServer(() => "Fine.");
    onTestFinished(() => server.close());
    const { session } = await imported(piFile(UNTIDY));
    const model = getModel(provider, "m", { baseURL: server.baseURL, apiKey: server.apiKey, contextWindow: 100_000 });
    const { harness } = await AgentHarness.create({ session, model, thinkingLevel: "low" });
    expect(await harness.prompt("Go on")).toMatchObject({ status: "completed", text: "Fine." });
    expect(await harness.compact()).toMatchObject({ status: "completed" });
    expect(server.requests.map((request) => request.refused)).toEqual([undefined, undefined]);
  },
);

test("a call that pi left unanswered is not repeated without approval", async () => {
  const deploy = spyTool("deploy");
  const t = rig(() => call("deploy", { order: "7" }), { tools: [deploy] });
  await (await imported(piFile(UNTIDY), t.storage)).session.close();
  expect(await (await t.open()).prompt("Go on")).toMatchObject({ status: "suspended", reason: "approval" });
  expect(deploy.starts).toEqual([]);
});

test.each([
  [1, { firstKeptEntryIndex: 3 }, ["user: kept", "user: after"]],
  [1, { firstKeptEntryIndex: 0 }, ["user: after"]],
  [3, { firstKeptEntryId: "e3" }, ["user: kept", "user: after"]],
  [3, { firstKeptEntryId: "e5" }, ["user: after"]],
])("a compaction of version %i with %j keeps what pi keeps", async (version, pointer, kept) => {
  const compaction = { type: "compaction", summary: "In short.", tokensBefore: 9, ...pointer };
  const entries = [
    user("old"),
    reply([text("older")]),
    { type: "model_change" },
    user("kept"),
    compaction,
    user("after"),
  ];
  const { seen } = await imported(piFile(entries, version));
  expect(seen).toEqual([expect.stringContaining("In short."), ...kept]);
});

test("branches, labels and the name come along, and each branch can answer the same call", async () => {
  const { seen, session } = await imported(
    piFile([
      user("root"),
      reply([asks("a", "read")], "toolUse"),
      result("a", "left"),
      { type: "label", targetId: "e3", label: "try" },
      { ...result("a", "right"), parentId: "e2" },
      { type: "branch_summary", fromId: "e4", summary: "Went left." },
      { type: "label", targetId: "e1", label: "gone" },
      { type: "label", targetId: "e1" },
      { type: "session_info", name: "Two ways" },
    ]),
  );
  expect(seen.slice(2)).toEqual(["result: right", expect.stringContaining("Went left.")]);
  expect(lines((await session.buildContext("e3")).messages).at(-1)).toBe("result: left");
  expect(await session.getLabels()).toEqual({ e3: "try" });
  expect(await session.getName()).toBe("Two ways");
});

test("what an edit took out of the model's sight stays out", async () => {
  const edit = (targetId, replacement) => ({ type: "context_edit", targetId, replacement });
  const edits = [edit("e1", { content: "draft" }), edit("e1", { content: "redacted" }), edit("e2", null)];
  const { seen } = await imported(piFile([user("secret"), reply([text("secret")]), user("next"), ...edits]));
  expect(seen).toEqual(["user: redacted", "user: next"]);
});

test("a damaged line in the middle is reported, and does not cut off what came before it", async () => {
  const file = piFile([user("one"), user("two"), user("three")]).replace('"two"}}', "");
  const { seen, warnings } = await imported(file);
  expect(seen).toEqual(["user: one", "user: three"]);
  expect(warnings).toEqual([expect.stringContaining("Line 3"), expect.stringContaining("parent of line 4")]);
});

test("a byte order mark, CRLF, blank lines and U+2028 change nothing", async () => {
  const file = `\ufeff${piFile([user("a\u2028é")]).replaceAll("\n", "\r\n\r\n")}`;
  expect(await imported(file)).toMatchObject({ seen: ["user: a\u2028é"], warnings: [] });
});

test.each([
  [piFile([], 4), "version 4"],
  [piFile([]) + piFile([]), "Line 2 starts a second session"],
  [piFile([user("a"), { ...user("b"), id: "e1" }]), "Line 3 needs a type and an id of its own"],
  [piFile([user([{ type: "text" }])]), "Line 2 has a wrong content.0.text"],
  [Buffer.from(piFile([user("é")]), "latin1"), "Line 2 is not UTF-8"],
  [Buffer.from(`\ufeff${piFile([])}`, "utf16le"), "in UTF-8"],
  ["\n", "It is empty"],
])("a file that cannot be read is refused by its cause, and leaves nothing (%#)", async (file, cause) => {
  const storage = memoryStorage();
  await expect(imported(file, storage)).rejects.toThrow(cause);
  expect((await storage.list()).value).toEqual([]);
});
