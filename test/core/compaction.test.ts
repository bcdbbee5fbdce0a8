import { textOf } from "belay-harness";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, lines, never, rig, spyTool } from "../support/rig.js";

const fileTool = (name, size) =>
  spyTool(name, { parameters: z.object({ path: z.string() }), execute: () => "x".repeat(size) });
const sizeOf = ({ systemPrompt, messages, tools }) =>
  (systemPrompt.length + JSON.stringify(tools).length + lines(messages).join("").length) / 4;
const summaries = (r) => r.requests.filter((request) => request.step !== "assistant");
const promptOf = (request) => textOf(request.messages[0].content);
/** Summarises by keeping every word in capitals. */
const keepCapitals = (request) => [...new Set(promptOf(request).match(/\b[A-Z]{4,}\d*\b/g))].join(" ") || "nothing";
const chat = (request) => (request.step === "assistant" ? "ok" : keepCapitals(request));

describe("compaction", () => {
  test("keeps a 500-turn run inside an 8,192-token window, with its goal and files, and does not thrash", async () => {
    let turn = 0;
    const r = rig(
      (request) => {
        if (request.step !== "assistant") return keepCapitals(request);
        return ++turn > 500 ? "done" : call(turn % 5 ? "read" : "edit", { path: `src/f${turn}.ts` });
      },
      {
        tools: [fileTool("read", 1000), fileTool("edit", 100)],
        modelInfo: { contextWindow: 8192 },
        budget: { turns: 600 },
      },
    );
    expect((await (await r.open()).prompt("Reach the SUMMIT")).text).toBe("done");
    expect(Math.max(...r.requests.map((request) => sizeOf(request) + request.maxTokens))).toBeLessThanOrEqual(8192);
    expect(summaries(r).length).toBeLessThan(50);
    expect(promptOf(r.requests.at(-1))).toMatch(
      /SUMMIT.*<modified-files>\nsrc\/f5\.ts\n.*<read-files>\nsrc\/f1\.ts\n/s,
    );
    const { messages } = await r.harness.snapshot();
    expect((await (await r.crash()).snapshot()).messages).toEqual(messages);
  });

  test("summarises the tail that the last one kept, and carries the settings over", async () => {
    const r = rig(chat);
    const harness = await r.open();
    await harness.setThinkingLevel("low");
    for (const word of ["ALPHA", "BRAVO", "DELTA"]) {
      await harness.prompt(`${word} ${"and so on ".repeat(20)}`);
      await harness.compact({ instructions: "Be short." });
    }
    expect(promptOf(summaries(r)[1])).toMatch(/<previous-summary>\nALPHA\n.*\[assistant\]\nok.*BRAVO.*Also: Be short/s);
    const { messages, thinkingLevel } = await (await r.crash()).snapshot();
    expect([promptOf({ messages }), thinkingLevel]).toEqual([expect.stringContaining("ALPHA BRAVO DELTA"), "low"]);
  });

  test("takes an oversized history in pieces, and redoes none after a crash", async () => {
    let hang = true;
    const r = rig((request) =>
      request.step !== "assistant" && summaries(r).length === 3 && hang ? never() : chat(request),
    );
    const harness = await r.open();
    for (let n = 0; n < 10; n++) await harness.prompt(`WORD${n} ${"y ".repeat(3000)}`);
    const model = { ...r.model, contextWindow: 4096 };
    (await r.crash({ model })).compact().catch(() => {});
    await expect.poll(() => summaries(r)).toHaveLength(3);
    hang = false;
    expect((await (await r.crash({ model })).resume()).status).toBe("completed");
    const prompts = summaries(r).map(promptOf);
    expect(prompts.length - new Set(prompts).size).toBe(1);
    expect(Math.max(...summaries(r).map((request) => sizeOf(request) + request.maxTokens))).toBeLessThan(4096);
    expect((await r.transcript())[0]).toMatch(/WORD0 WORD1 .* WORD9/);
  });

  test.each([
    ["fails", { failure: { kind: "fatal", message: "The key has expired." } }, 1],
    ["is empty", " ", 5],
  ])("loses nothing when the summary %s", async (_name, reply, attempts) => {
    const r = rig(({ step }) => (step === "assistant" ? "ok" : reply));
    const harness = await r.open();
    await harness.prompt("hello");
    expect((await harness.compact()).error).toMatchObject({ name: "CompactionError", code: "summary_failed" });
    expect([summaries(r).length, await r.transcript()]).toEqual([attempts, ["user: hello", "assistant: ok"]]);
  });

  test("is refused on a short or busy lane, can be aborted, declined or written by a hook", async () => {
    const r = rig(({ step }) => (step === "assistant" ? "ok" : never()));
    const harness = await r.open();
    await expect(harness.compact()).rejects.toMatchObject({ name: "CompactionError", code: "nothing_to_compact" });
    await harness.prompt("hello");
    const first = harness.compact();
    await expect(harness.compact()).rejects.toMatchObject({ code: "lane_busy" });
    await harness.abort();
    const answers = [{ decline: true }, { summary: "Mine." }];
    harness.hooks.on("before_compaction", () => answers.shift());
    const statuses = [await first, await harness.compact(), await harness.compact()].map((outcome) => outcome.status);
    expect(statuses).toEqual(["aborted", "declined", "completed"]);
    expect((await r.transcript())[0]).toContain("Mine.");
  });

  test("trusts the provider's count over the estimate", async () => {
    const r = rig((request) => (request.step === "assistant" ? { text: "ok", usage: { input: 120_000 } } : "short"));
    const harness = await r.open();
    await harness.prompt("字".repeat(120_000));
    await harness.prompt("two");
    expect(r.requests.map((request) => request.step).filter((step, at, all) => step !== all[at - 1])).toEqual([
      "assistant",
      "compaction",
      "assistant",
    ]);
  });

  test("learns the window from an overflow", async () => {
    const tooLong = { failure: { kind: "overflow", message: "too long", contextWindow: 4000 } };
    const r = rig((request) => (sizeOf(request) > 4000 ? tooLong : chat(request)));
    const harness = await r.open();
    for (let n = 0; n < 30; n++) expect((await harness.prompt("z ".repeat(1000))).status).toBe("completed");
    expect(r.requests.filter((request) => sizeOf(request) > 4000)).toHaveLength(1);
  });

  test("fails clearly when the fixed part or one prompt fills the window, and the lane goes on", async () => {
    const r = rig(chat, { modelInfo: { contextWindow: 4096 } });
    expect((await (await r.open({ systemPrompt: "s".repeat(14_000) })).prompt("hi")).error.code).toBe(
      "window_too_small",
    );
    await expect((await r.crash()).prompt("p ".repeat(20_000))).rejects.toMatchObject({ code: "context_overflow" });
    expect((await r.harness.prompt("shorter")).status).toBe("completed");
    expect(Math.max(...r.requests.map(sizeOf))).toBeLessThan(4096);
  });

  test("shows a small window the start of a long result, and stores all of it", async () => {
    const r = rig([call("read", { path: "big" }), "done"], {
      tools: [fileTool("read", 50_000)],
      modelInfo: { contextWindow: 8192 },
    });
    await (await r.open()).prompt("go");
    expect(lines(r.requests[1].messages)[2]).toMatch(/^result: x{9000,10000}\n\[Cut to fit/);
    expect(textOf((await r.harness.session.getBranch())[2].message.content)).toHaveLength(50_000);
  });

  describe("with a summary that runs out of output", () => {
    const cutOff = (block) => ({ content: [block], stopReason: "length" });
    const fragment = cutOff({ type: "text", text: "## Goal\nTo" });
    async function compacted(summarise) {
      const r = rig((request) => (request.step === "assistant" ? "ok" : summarise(request)));
      await (await r.open()).prompt("hello");
      return { r, outcome: await r.harness.compact() };
    }

    test("asks again with more room", async () => {
      const { r } = await compacted(({ maxTokens }) => (maxTokens > 20_000 ? "Whole." : fragment));
      expect((await r.transcript())[0]).toContain("<summary>\nWhole.\n");
    });

    test("asks again with no thinking", async () => {
      const thought = cutOff({ type: "thinking", text: "Hmm" });
      const { r, outcome } = await compacted(({ thinkingLevel }) => (thinkingLevel === "off" ? "Whole." : thought));
      expect(outcome.status).toBe("completed");
      expect(summaries(r)).toHaveLength(2);
    });

    test.each([
      ["is never finished", fragment],
      ["is empty", " "],
      ["is refused", { content: [], stopReason: "refusal" }],
    ])("goes on with an excerpt if a run needs one that %s", async (_name, reply) => {
      const r = rig(({ step }) => (step === "assistant" ? "ok" : reply), { modelInfo: { contextWindow: 4096 } });
      const harness = await r.open();
      for (let n = 0; n < 8; n++) expect((await harness.prompt(`WORD${n} ${"y ".repeat(1500)}`)).text).toBe("ok");
      expect((await r.transcript())[0]).toMatch(/WORD0.*The middle was left out/s);
      expect(r.events.find(({ type }) => type === "concession").message).toContain("An excerpt");
    });

    test("never stores the fragment, and never repeats a request", async () => {
      const { r, outcome } = await compacted(() => fragment);
      expect(outcome.error.message).toContain("used up its output");
      expect(await r.transcript()).toEqual(["user: hello", "assistant: ok"]);
      expect(new Set(summaries(r).map((request) => JSON.stringify(request))).size).toBe(5);
    });
  });

  describe("with a turn whose results overfill the window", () => {
    const file = (path) => Array.from({ length: 900 }, (_, n) => `${path} line ${n + 1} `.padEnd(49, ".")).join("\n");
    const tenReads = calls(...Array.from({ length: 10 }, (_, n) => ["read", { path: `f${n}` }]));
    const resultsOf = ({ messages }) => lines(messages.filter(({ role }) => role === "toolResult"));
    const reader = (execute) => spyTool("read", { parameters: z.object({ path: z.string() }), execute });
    async function readAll(execute, { history = 0, refuses = (_request) => false } = {}) {
      const r = rig(
        (request) => {
          if (refuses(request)) return { failure: { kind: "overflow", message: "too long" } };
          return request.step === "assistant" && lines(request.messages).at(-1) === "user: go" ? tenReads : "ok";
        },
        { tools: [reader(execute)], modelInfo: { contextWindow: 128_000 } },
      );
      const harness = await r.open();
      for (let n = 0; n < history; n++) await harness.prompt("old ".repeat(20_000));
      expect((await harness.prompt("go")).status).toBe("completed");
      return r;
    }

    test.each([0, 5])("shows the model every result, after %i long prompts", async (history) => {
      const r = await readAll(({ path }) => file(path), { history });
      const last = r.requests.at(-1);
      expect(resultsOf(last).map((text) => text.slice(8, 18))).toEqual(
        tenReads.toolCalls.map(({ args }) => `${args.path} line 1 `),
      );
      expect(sizeOf(last)).toBeLessThan(128_000 - 16_384);
      expect(summaries(r).map(promptOf).join()).not.toContain("result of read");
    });

    test("gives the offset of the first line that it left out", async () => {
      const r = await readAll(({ path }) => file(path));
      const [, lastShown, offset] = /line (\d+) \.+\n\[Cut to fit.*offset (\d+)/.exec(resultsOf(r.requests.at(-1))[0]);
      expect(Number(offset)).toBe(Number(lastShown) + 1);
    });

    test("cuts them in the same place after a restart", async () => {
      const r = await readAll(({ path }) => file(path));
      const before = resultsOf(r.requests.at(-1));
      await (await r.crash()).prompt("more");
      expect(resultsOf(r.requests.at(-1))).toEqual(before);
    });

    test("leaves short results whole, and gives their room to the long ones", async () => {
      const r = await readAll(({ path }) => (path < "f2" ? file(path).repeat(5) : "short"));
      const results = resultsOf(r.requests.at(-1));
      expect(results[0].length).toBeGreaterThan(100_000);
      expect(results[9]).toBe("result: short");
    });

    test("cuts them further if the provider counts more tokens than the estimate", async () => {
      const r = await readAll(({ path }) => file(path), {
        history: 5,
        refuses: (request) => resultsOf(request).join().length > 200_000,
      });
      expect(resultsOf(r.requests.at(-1))).toHaveLength(10);
    });

    test("shows as many images as fit", async () => {
      const r = await readAll(() => Array(14).fill({ type: "image", data: "A", mimeType: "image/png" }));
      const blocks = r.requests.at(-1).messages.flatMap(({ content }) => content);
      expect(blocks.filter(({ type }) => type === "image").length).toBeGreaterThan(30);
      expect(resultsOf(r.requests.at(-1))[9]).toContain("Ask for it again");
    });
  });

  test("can be turned off", async () => {
    const r = rig(chat, { modelInfo: { contextWindow: 1000 }, compaction: false });
    const harness = await r.open();
    for (const text of ["a".repeat(3900), "b".repeat(3900)]) await harness.prompt(text);
    expect(r.requests.map((request) => request.messages.length)).toEqual([1, 3]);
  });

  test("keeps a loaded skill's instructions", async () => {
    const skills = [{ name: "pdf", description: "a <b> & c", path: "/s/pdf/SKILL.md", body: "Always use qpdf." }];
    const r = rig([call("load_skill", { name: "pdf" }), "loaded", "again"], { skills });
    const harness = await r.open();
    await harness.prompt("go");
    expect(r.requests[0].systemPrompt).toMatch(/a &lt;b&gt; &amp; c<\/skill>\n<\/available_skills>$/);
    await harness.compact();
    await harness.prompt("more");
    await harness.compact();
    expect((await r.transcript())[0]).toContain("Always use qpdf.");
  });
});

describe("navigation", () => {
  async function twoQuestions(script = chat) {
    const r = rig(script);
    const harness = await r.open();
    await harness.prompt("ALPHA");
    const { leafId: fork } = await harness.snapshot();
    await harness.setThinkingLevel("high");
    await harness.prompt("BRAVO");
    return { r, harness, fork, tip: (await harness.snapshot()).leafId };
  }

  test("moves to any entry and back, with that branch's settings", async () => {
    const { r, harness, fork, tip } = await twoQuestions();
    await harness.navigateTree(fork);
    await harness.prompt("DELTA");
    expect([lines(r.requests.at(-1).messages), r.requests.at(-1).thinkingLevel]).toEqual([
      ["user: ALPHA", "assistant: ok", "user: DELTA"],
      undefined,
    ]);
    await (await r.crash()).navigateTree(tip);
    expect(await r.harness.snapshot()).toMatchObject({ leafId: tip, thinkingLevel: "high" });
    await r.harness.navigateTree(null);
    expect(await r.transcript()).toEqual([]);
    await expect(r.harness.navigateTree("nope")).rejects.toMatchObject({ code: "entry_not_found" });
  });

  test("summarises only what it leaves behind, and survives a crash", async () => {
    let tries = 0;
    const { r, harness, fork } = await twoQuestions((request) =>
      request.step !== "assistant" && !tries++ ? never() : chat(request),
    );
    harness.navigateTree(fork, { summarize: true }).catch(() => {});
    await expect.poll(() => tries).toBe(1);
    expect((await (await r.crash()).resume()).status).toBe("completed");
    expect(await r.transcript()).toEqual([
      "user: ALPHA",
      "assistant: ok",
      expect.stringContaining("<summary>\nBRAVO\n"),
    ]);
  });

  test("stays put when it is declined or its summary fails", async () => {
    const { harness, fork, tip } = await twoQuestions(({ step }) => (step === "assistant" ? "ok" : ""));
    expect((await harness.navigateTree(fork, { summarize: true })).error.name).toBe("BranchSummaryError");
    harness.hooks.on("before_navigation", () => ({ decline: true }));
    expect((await harness.navigateTree(fork)).status).toBe("declined");
    expect((await harness.snapshot()).leafId).toBe(tip);
  });
});

describe("skills and templates", () => {
  const skills = [{ name: "ship", description: "d", path: "/s/SKILL.md", body: "Tag it.", hidden: true }];
  const templates = [
    { name: "fix", body: "Fix $1 for $100 in $2." },
    { name: "all", body: "[$@] [$ARGUMENTS]" },
  ];

  test("a hidden skill is started by the host alone", async () => {
    const r = rig(chat, { skills });
    await (await r.open()).skill("ship", "Version 2.");
    expect(r.requests[0]).toMatchObject({ systemPrompt: "", tools: [] });
    expect(promptOf(r.requests[0])).toMatch(/Tag it\.\n<\/skill>\n\nVersion 2\.$/);
    await expect(r.harness.skill("nope")).rejects.toMatchObject({ code: "skill_not_found" });
  });

  test.each([
    ["fix", `"a bug" it's.ts`, "Fix a bug for $100 in it's.ts."],
    ["fix", ["$2", "$&", "extra"], "Fix $2 for $100 in $&.\n\nextra"],
    ["all", "a 'b c'", "[a b c] [a b c]"],
  ])("the template %s is filled from %j", async (name, args, text) => {
    const r = rig(chat, { templates });
    await (await r.open()).promptFromTemplate(name, args);
    expect(promptOf(r.requests[0])).toBe(text);
  });
});
