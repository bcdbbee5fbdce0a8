import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { getModel, loadSkills, textOf } from "belay-harness";
import { nodeEnv } from "belay-harness/node";
import { scriptedModel } from "belay-harness/testing";
import { builtinTools } from "belay-harness/tools";
import { contextOf, openHarness, providerServer, sessionOf, skillsOf, treeOf } from "./inputs.mjs";

const completes = async (operation) => assert.equal((await operation).status, "completed");

const sdkTurn = (provider) => ({
  sizes: [1500, 150_000],
  prepare: contextOf,
  async measure({ dir, time }) {
    const { baseURL, apiKey, close } = await providerServer(() => "ok");
    const harness = await openHarness(dir, { model: getModel(provider, "m", { baseURL, apiKey, contextWindow: 1e6 }) });
    await completes(harness.prompt("The first turn loads the SDK."));
    const ms = await time(async () => {
      for (let n = 0; n < 20; n++) await completes(harness.prompt("go"));
    }, 20);
    await Promise.all([harness.close(), close()]);
    return ms;
  },
});

/** Times an operation on a stored session, and then puts its lane back. */
const onSession = (sizes, prepare, operate) => ({
  sizes,
  prepare,
  async measure({ dir, time }) {
    const harness = await openHarness(dir);
    const branch = await harness.session.getBranch();
    await harness.snapshot();
    const ms = await time(() => operate(harness, branch));
    await harness.navigateTree(branch.at(-1).id);
    await harness.close();
    return ms;
  },
});

/** Times a run in which the model calls one built-in tool. */
const toolRun = (sizes, prepare, name, argsOf, expected) => ({
  sizes,
  prepare,
  async measure({ size, dir, time }) {
    const call = { toolCalls: [{ name, args: argsOf(size) }] };
    const model = scriptedModel(({ messages }) =>
      messages.at(-1).role === "user" ? call : textOf(messages.at(-1).content),
    );
    const harness = await openHarness(dir, {
      model,
      tools: builtinTools(nodeEnv({ cwd: dir }), { hidden: [join(dir, "store.db")] }),
    });
    const ms = await time(async () => assert.match((await harness.prompt("go")).text, expected));
    await harness.close();
    return ms;
  },
});

const bigFile = ({ size, dir }) =>
  writeFileSync(join(dir, "big"), `${`${"x".repeat(99)}\n`.repeat(size * 10_000)}the end\n`);

export default {
  "Library: a turn through the Anthropic SDK (tokens)": sdkTurn("anthropic"),
  "Library: a turn through OpenAI Responses (tokens)": sdkTurn("openai"),
  "Library: a turn through Chat Completions (tokens)": sdkTurn("openai-compatible"),
  "Library: compact (tokens)": onSession([15_000, 1_500_000], contextOf, (harness) => completes(harness.compact())),
  "Library: navigate halfway up a branch (entries)": onSession([1000, 100_000], sessionOf, (harness, branch) =>
    completes(harness.navigateTree(branch[branch.length >> 1].id)),
  ),
  "Library: fork (entries)": onSession([1000, 100_000], sessionOf, async ({ session }, branch) => {
    const fork = await session.fork();
    assert.equal((await fork.status()).leafId, branch.at(-1).id);
    await fork.close();
  }),
  "Library: load skills": {
    sizes: [10, 1000],
    prepare: skillsOf,
    measure: ({ size, dir, time }) =>
      time(async () => assert.equal((await loadSkills(nodeEnv({ cwd: dir }), ["skills"])).skills.length, size)),
  },
  "Library: `find` (files)": toolRun([1000, 100_000], treeOf, "find", () => ({ pattern: "**/needle*" }), /needle\.ts/),
  "Library: `grep` (files)": toolRun([1000, 100_000], treeOf, "grep", () => ({ pattern: "need+le" }), /needle\.ts/),
  "Library: `read` the last line (MB)": toolRun(
    [1, 100],
    bigFile,
    "read",
    (size) => ({ path: "big", offset: size * 10_000 + 1 }),
    /the end/,
  ),
  "Library: `bash` output (MB)": toolRun(
    [1, 1000],
    undefined,
    "bash",
    (size) => ({ command: `yes 'a line of output' | head -c ${size}000000; echo the end` }),
    /the end/,
  ),
};
