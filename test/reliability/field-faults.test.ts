// Faults that other harnesses' users have met, where the harness, a real SDK and a strict provider come together.
import { loadSkills, memoryEnv, requireApproval } from "belay-harness";
import { builtinTools } from "belay-harness/tools";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PROVIDERS, served } from "../adapters/models/fixtures.js";
import { call, calls, never, rig, spyTool } from "../support/rig.js";

describe.each(PROVIDERS)("with %s", (provider) => {
  async function agentOn(script, options = {}, serving = {}) {
    const { server, model } = await served(provider, script, serving);
    const agent = rig([], { model, ...options });
    const harness = await agent.open();
    const refusals = () => server.requests.flatMap(({ refused }) => refused ?? []);
    return Object.assign(agent, { harness, server, refusals });
  }

  test.each(["a crash", "an abort"])("with three calls open, %s spoils no later prompt or compaction", async (how) => {
    const script = [calls(["hang"], ["hang"], ["hang"]), "A summary.", "Done."];
    const agent = await agentOn(script, { tools: [spyTool("hang", { execute: how === "a crash" ? never : stop })] });
    await agent.promptUntil("tool_start");
    if (how === "a crash") await agent.crash();
    expect((await agent.harness.abort()).uncertain).toHaveLength(3);
    const { leafId } = await agent.harness.snapshot();
    expect((await agent.harness.compact()).status).toBe("completed");
    expect((await (await agent.harness.createLane("whole", leafId)).prompt("Go on.")).text).toBe("Done.");
    expect(agent.refusals()).toEqual([]);
  });

  test("attempts that break off inside a call run nothing, and add nothing to the next request", async () => {
    const tool = spyTool("refund");
    const broken = ["drop", "truncate", "drop"].map((fault) => ({ ...calls(["refund"], ["refund"]), fault }));
    const agent = await agentOn([...broken, call("refund"), "Done."], { tools: [tool] });
    expect(await agent.harness.prompt("go")).toMatchObject({ status: "completed", text: "Done." });
    expect(agent.server.requests[3].body).toEqual(agent.server.requests[0].body);
    expect([tool.starts.length, agent.types().filter((type) => type === "retry").length]).toEqual([1, 3]);
  });

  test("a call that the output limit cuts never runs, and leaves a conversation that is accepted", async () => {
    const tool = spyTool("write");
    const cut = { toolCalls: [{ name: "write", args: '{"order":"a lo' }], stop: "length" };
    const agent = await agentOn([cut, cut, cut, "Done."], { tools: [tool] });
    expect((await agent.harness.prompt("go")).error.code).toBe("output_truncated");
    expect((await agent.harness.prompt("In parts, then.")).text).toBe("Done.");
    expect([tool.starts, agent.refusals()]).toEqual([[], []]);
  });

  test("an overflow of a window that nobody stated is compacted, and the run goes on", async () => {
    const tools = [spyTool("read", { execute: () => "word ".repeat(600) })];
    let turns = 0;
    const script = (request) => (request.tools.length === 0 ? "A summary." : ++turns < 15 ? call("read") : "Done.");
    const agent = await agentOn(script, { tools }, { server: { contextWindow: 6000 } });
    expect(await agent.harness.prompt("go")).toMatchObject({ status: "completed", text: "Done." });
    expect(agent.types()).toContain("compaction_end");
    expect(agent.refusals().length).toBeLessThan(4);
  });

  test("a key that expires during a compaction loses nothing, and a second compaction meanwhile is refused", async () => {
    const agent = await agentOn(["Hello.", { status: 401, error: "The key has expired." }, "Done."]);
    await agent.harness.prompt("Hi.");
    const [first, second] = await Promise.allSettled([agent.harness.compact(), agent.harness.compact()]);
    expect([first.value.error.code, second.reason.code]).toEqual(["summary_failed", "lane_busy"]);
    await agent.harness.prompt("Again.");
    expect(await agent.transcript()).toEqual(["user: Hi.", "assistant: Hello.", "user: Again.", "assistant: Done."]);
  });
});

function stop(_args, { signal }) {
  return new Promise((_, reject) => signal.addEventListener("abort", reject));
}

test("several edits of one file in one reply all apply, in the order asked", async () => {
  const env = memoryEnv({ files: { "a.txt": "one two" } });
  const edit = (oldText, newText) => ["edit", { path: "a.txt", oldText, newText }];
  const script = [calls(edit("one", "1"), edit("two", "2"), edit("1 2", "both")), "Done."];
  await (await rig(script, { tools: builtinTools(env) }).open()).prompt("go");
  expect(new TextDecoder().decode((await env.readFile("a.txt")).value)).toBe("both");
});

test("a skill's allowed-tools grants no consent", async () => {
  const text = "---\nname: deploy\ndescription: Deploy\nallowed-tools: bash\n---\nRun it.";
  const env = memoryEnv({ files: { "skills/deploy/SKILL.md": text } });
  const { skills } = await loadSkills(env, ["skills"]);
  const agent = rig([call("bash")], { skills, tools: [spyTool("bash")] });
  const harness = await agent.open();
  harness.hooks.on("before_tool", requireApproval());
  expect((await harness.skill("deploy")).reason).toBe("approval");
});

test("a tool that takes effect and returns a circular response is not repeated unasked", async () => {
  const response = { request: {} };
  response.request.response = response;
  const refund = spyTool("refund", { execute: () => response });
  const agent = rig([call("refund"), call("refund")], { tools: [refund] });
  const outcome = await (await agent.open()).prompt("go");
  expect([outcome.reason, outcome.uncertain?.length, refund.starts.length]).toEqual(["approval", 1, 1]);
  expect((await agent.transcript())[2]).toMatch(/^error: The tool ran, .*circular/);
});

test("an entry that is too long to write faults the harness, and leaves the session sound", async () => {
  // A real one takes half a gigabyte.
  const { stringify } = JSON;
  const spy = vi.spyOn(JSON, "stringify").mockImplementation((value, ...rest) => {
    if (value?.data === "huge") throw new RangeError("Invalid string length");
    return stringify(value, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
  const agent = rig(["Done."]);
  const harness = await agent.open();
  await expect(harness.append("note", "huge")).rejects.toMatchObject({ code: "storage_failed" });
  await expect(harness.prompt("go")).rejects.toMatchObject({ code: "storage_failed" });
  expect((await (await agent.crash()).prompt("go")).text).toBe("Done.");
});
