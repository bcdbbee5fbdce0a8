// The file that `belay inspect` writes, opened with no network.
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { pathToFileURL } from "node:url";
import { defineTool, memoryStorage, Session, subagent } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { consoleFile } from "../../src/console/page.js";
import { launchBrowser, noBrowser, openPage } from "../support/browser.js";
import { sandbox } from "../support/cli.js";
import { call, calls, never, rig, scratchDir, spyTool, transient } from "../support/rig.js";
import { reader } from "./reader.js";

const PIXEL = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
const usage = { input: 1000, output: 10, cacheRead: 0, cacheWrite: 0, cost: 0.5 };

describe.skipIf(noBrowser)("in Chromium", { timeout: 120_000 }, () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  beforeAll(async () => (browser = await launchBrowser()));
  afterAll(() => browser.close());

  async function open(path) {
    const { page, problems } = await openPage(browser, pathToFileURL(path).href, {
      offline: true,
      locale: "en-US",
      timezoneId: "UTC",
    });
    onTestFinished(async () => {
      await page.close();
      expect(problems.filter((problem) => !problem.startsWith("data:"))).toEqual([]);
    });
    await page.locator(".session").waitFor();
    return { page, ...reader(page) };
  }

  async function inspect(session) {
    const path = join(scratchDir(), "page.html");
    await pipeline(consoleFile(session), createWriteStream(path));
    return open(path);
  }

  /** A session of these messages, one after another. */
  function imported(messages, timeOf = (_n) => 0) {
    const entries = messages.map((message, n) => ({
      type: "message",
      message,
      id: `${n}`,
      parentId: n > 0 ? `${n - 1}` : null,
      timestamp: timeOf(n),
    }));
    return Session.import(memoryStorage(), "s", [
      { type: "session", format: 1, id: "s" },
      ...entries.map((entry) => ({ type: "entry", lane: "main", entry })),
      { type: "lane", name: "main", leafId: `${messages.length - 1}` },
    ]);
  }
  const said = (text) => ({ role: "user", content: [{ type: "text", text }] });

  test("belay inspect shows a live session's crash, doubt, retry, subagent and cost, and offers no action", async (context) => {
    const cli = sandbox(context);
    const model = scriptedModel([{ text: "Allowed.", usage }]);
    const tools = [subagent({ name: "policy", description: "x", model }), spyTool("refund", { execute: never })];
    const replies = [transient({ usage }), { ...call("policy", { task: "May we?" }), usage }];
    const t = rig(() => replies.shift() ?? call("refund"), { store: sqliteStorage(cli.at("s.db")), tools });
    (await t.open()).prompt("Refund it").catch(() => {});
    await t.next("tool_start", ({ toolName }) => toolName === "refund");
    await new Promise(setImmediate);
    await (await t.crash()).resume();
    expect(await cli.run(["inspect", "--store", "sqlite:s.db", "--session", "s"])).toMatchObject({
      status: 0,
      stderr: "",
    });

    const { page, texts, text } = await open(cli.at("belay-s.html"));
    await texts(".counter").toEqual(["1 crash", "1 uncertain call", "1 retry"]);
    await text(".session-header .badge").toBe("Waiting for approval");
    await text(".facts").toContain("$1.50");
    await texts(".composer, .dock form button").toEqual([]);
    await page.getByRole("button", { name: "1 uncertain call" }).press("Enter");
    await text(".row[aria-current] .badge").toBe("Uncertain");
  });

  test("stored text stays text wherever it is, and loads nothing", async () => {
    const markup = `</script><!--<script><u onclick="alert(1)">$& x`;
    const markdown = "![leak](http://127.0.0.1:9/a.png) [run](javascript:alert(1)) [here](#/new) <img src=a.png>";
    const harness = await rig([
      { text: `${markup}\n\n${markdown}`, ...call(markup, { [markup]: "a\u202eb" }) },
      "done",
    ]).open();
    const images = [markup, "image/svg+xml", "image/gif"].map((mimeType) => ({ type: "image", mimeType, data: PIXEL }));
    await harness.prompt([{ type: "text", text: markup }, ...images]);
    const [first] = await harness.session.getBranch();
    for (const name of [markup, "__proto__"]) await harness.createLane(name, first.id);
    await harness.session.setName(markup);
    await harness.session.setLabel(first.id, markup);

    const { page, texts, text } = await inspect(harness.session);
    await page.getByRole("link", { name: "Branches" }).click();
    await page.locator(".call-line").click();
    for (const selector of ["h1", ".lane b", ".said", ".markdown p", ".call-line b", ".fields dt"])
      await texts(selector).toContain(markup);
    await text(".fields dd").toBe("a⟨U+202E⟩b");
    await texts("u").toEqual([]);
    await texts(".markdown a").toEqual(["Image: leak"]);
    expect(await page.locator("img").evaluateAll((all) => all.map((image) => image.naturalWidth))).toEqual([1]);
  });

  test("6,000 entries are one list, of which few are drawn, for the wheel, the keys and search", async () => {
    const { page, texts, text } = await inspect(
      await imported(Array.from({ length: 6000 }, (_, n) => said(`Said ${n}.`))),
    );
    await texts(".said").toContain("Said 5999.");
    expect(await page.locator(".row").count()).toBeLessThan(50);
    await page.locator(".conversation .list").hover();
    await page.mouse.wheel(0, -10_000_000);
    await texts(".said").toContain("Said 0.");
    for (const key of ["j", "End", "k", "k"]) await page.keyboard.press(key, { delay: 50 });
    await text("li:focus .said").toBe("Said 5998.");
    await page.keyboard.type("/SAID 3000.\n");
    await text(".row[aria-current] .said").toBe("Said 3000.");
  });

  test("a call that a hook changed and a crash cut off shows the arguments that ran, and the change", async () => {
    const pay = defineTool({
      name: "pay",
      description: "x",
      parameters: z.object({ cents: z.number() }),
      execute: never,
    });
    const t = rig([call("pay", { cents: 12999 }), "done"], { tools: [pay] });
    (await t.open()).hooks.on("before_tool", () => ({ args: { cents: 5000 } }));
    await t.promptUntil("tool_start");
    await (await t.crash()).resume();
    const { text } = await inspect(t.harness.session);
    await text(".call-line .muted").toBe("cents: 5000");
    await text(".call-note").toBe("Changed: cents from 12999 to 5000");
    await text(".dock dd").toBe("5000was 12999");
  });

  test("every pane follows a search into another lane, and a click on a branch that was left", async () => {
    const harness = await rig(({ messages }) =>
      messages.at(-1).content[0].text === "Doomed" ? { failure: { kind: "fatal", message: "No." } } : "ok",
    ).open();
    await harness.prompt("Start");
    const { leafId } = await harness.snapshot();
    await harness.prompt("Left behind");
    await harness.navigateTree(leafId);
    await harness.prompt("Kept");
    await (await harness.createLane("thread", leafId)).prompt("Doomed");

    const { page, texts, text } = await inspect(harness.session);
    await page.keyboard.type("/doomed\n");
    await texts(".said").toEqual(["Start", "Doomed"]);
    await text(".whereabouts b").toBe("thread");
    await text(".session-header .badge").toBe("Failed");
    await texts(".activity.run b").toEqual(["Run failed"]);
    await page.getByRole("link", { name: "Branches" }).click();
    await text(".lane[aria-current] b").toBe("thread");
    await page.locator(".stretch", { hasText: "Left behind" }).click();
    await texts(".said").toEqual(["Start", "Left behind"]);
    await text(".whereabouts").toContain("A branch that main has left");
    await text(".lane[aria-current] b").toBe("main");
  });

  test("a tiny cost shows its figure, as a least amount after a crash, and a failure is on top and whole", async () => {
    const message = `${"The provider says no. ".repeat(40)}The end.`;
    const replies = [
      () => ({ text: "a", usage: { ...usage, cost: 0.00002 } }),
      never,
      () => ({ failure: { kind: "fatal", message } }),
    ];
    const t = rig(() => replies.shift()());
    await (await t.open()).prompt("one");
    await t.promptUntil("message_start");
    await (await t.crash()).resume();
    const { text } = await inspect(t.harness.session);
    await text(".facts").toContain("at least $0.00002");
    await text(".session-header .badge").toBe("Failed");
    await text(".callout p").toContain(message);
  });

  test("a compaction says what it replaced, marks those entries, and leads to them", async () => {
    const harness = await rig(() => "word ".repeat(30), { compaction: { keepRecentTokens: 50 } }).open();
    for (const prompt of ["First", "Second", "Third"]) await harness.prompt(prompt);
    await harness.compact();
    const branch = await harness.session.getBranch();
    const count = branch.findIndex(({ id }) => id === branch.at(-1).firstKeptEntryId);
    const { page, text, texts } = await inspect(harness.session);
    await text(".compaction-row b").toContain(`replaces ${count} entries`);
    await texts(".row.replaced").toHaveLength(count);
    await page.getByRole("link", { name: /^the first/ }).click();
    await text(".row[aria-current] .said").toBe("First");
  });

  test("search finds, unfolds and marks a word deep in a long result, a call id, and a Windows path", async () => {
    const execute = () => `${"A line of the log.\n".repeat(2000)}A needle.\n${"More.\n".repeat(500)}`;
    const harness = await rig([call("read", { order: "C:\\Users\\me" }), "done"], {
      tools: [spyTool("read", { execute })],
    }).open();
    await harness.prompt("go");
    const { id: callId } = (await harness.session.getBranch())[2];
    const { page, text } = await inspect(harness.session);
    for (const query of ["needle", callId, "C:\\Users"]) {
      await page.getByRole("searchbox").fill(query);
      await page.keyboard.press("Enter");
      await text(".search output").toBe("1/1");
      await text(".call-details mark").toBe(query);
      const isInView = (mark) =>
        document.elementFromPoint(mark.getBoundingClientRect().x + 2, mark.getBoundingClientRect().y + 4) === mark;
      await expect
        .poll(() => page.locator(".call-details mark").evaluate(isInView), { timeout: 30_000, message: query })
        .toBe(true);
    }
  });

  test("three subagents of one name are told apart, each with its own rows", async () => {
    const model = scriptedModel(({ messages }) =>
      messages.length > 1 ? "ok" : call("look", { order: messages[0].content[0].text }),
    );
    const tools = [subagent({ name: "research", description: "x", model, tools: [spyTool("look")] })];
    const harness = await rig([calls(...["a", "b", "c"].map((task) => ["research", { task }])), "done"], {
      tools,
    }).open();
    await harness.prompt("go");
    const { page, texts, text } = await inspect(harness.session);
    await texts(".activity.tool .what").toEqual([
      ...["research task: a", "look order: a", "research 2 task: b", "look order: b"],
      ...["research 3 task: c", "look order: c"],
    ]);
    await page.getByRole("link", { name: "Open the subagent" }).nth(1).click();
    await text(".whereabouts b").toBe("research 2");
    await texts(".said").toEqual(["b"]);
  });

  test("Hebrew runs from the right, Markdown is drawn, a tall image keeps its width, and days are dated", async () => {
    const blank = await browser.newPage({ viewport: { width: 400, height: 4000 } });
    const data = (await blank.screenshot()).toString("base64");
    await blank.close();
    const reply = {
      role: "assistant",
      stopReason: "stop",
      content: [{ type: "text", text: "مرحبا Belay\n\n1. **one**\n\n```\nlet a;\n```" }],
    };
    const messages = [
      said("שלום Belay עולם"),
      reply,
      { role: "user", content: [{ type: "image", mimeType: "image/png", data }] },
    ];
    const { page, texts, text } = await inspect(await imported(messages, (n) => Date.UTC(2026, 0, n < 2 ? 1 : 5)));
    await texts(".said:dir(rtl), .markdown p:dir(rtl)").toEqual(["שלום Belay עולם", "مرحبا Belay"]);
    await text(".markdown ol:not([start]) strong").toBe("one");
    await text(".markdown pre").toBe("let a;");
    await texts(".day").toEqual(["Thursday, January 1, 2026", "Monday, January 5, 2026"]);
    expect((await page.locator("img").boundingBox()).width).toBe(400);
  });

  test("the slow call among 100 runs comes first under Slowest", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => vi.useRealTimers());
    const execute = (_args, _ctx, count) => void vi.setSystemTime(Date.now() + (count === 37 ? 90_000 : 5));
    const script = ({ messages }) =>
      messages.at(-1).role === "user" ? call("look", { order: messages.at(-1).content[0].text }) : "ok";
    const harness = await rig(script, { tools: [spyTool("look", { execute })] }).open();
    for (let n = 1; n <= 100; n++) await harness.prompt(`${n}`);
    vi.useRealTimers();
    const { page, text } = await inspect(harness.session);
    await page.getByRole("link", { name: "Slowest" }).click();
    await text('[data-index="0"] .took').toBe("1.5 min");
    await page.locator('[data-index="0"] .activity').click();
    await text(".row[aria-current] .call-line .muted").toBe("order: 37");
  });
});
