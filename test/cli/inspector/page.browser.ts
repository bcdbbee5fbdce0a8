import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Session, subagent } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { launchBrowser, noBrowser, openPage } from "../../support/browser.js";
import { sandbox } from "../../support/cli.js";
import { call, never, rig, spyTool, transient } from "../../support/rig.js";

const INSPECT = ["inspect", "--store", "sqlite:s.db", "--session", "s"];
const PIXEL = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
const usage = { input: 1000, output: 10, cacheRead: 0, cacheWrite: 0, cost: 0.5 };

test("the page is private, and replaces an earlier page but no other file", async (context) => {
  const cli = sandbox(context, { "mine.html": "<!doctype html>" });
  await rig([], { store: sqliteStorage(cli.at("s.db")) }).open();
  for (const _ of [1, 2]) expect(await cli.run(INSPECT)).toMatchObject({ status: 0, stdout: "belay-s.html\n" });
  if (process.platform !== "win32") expect(statSync(cli.at("belay-s.html")).mode & 0o777).toBe(0o600);
  expect((await cli.run([...INSPECT, "--out", "mine.html"])).status).toBe(1);
  expect(cli.read("mine.html")).toBe("<!doctype html>");
});

describe.skipIf(noBrowser)("in Chromium", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function inspect(cli) {
    expect(await cli.run(INSPECT)).toMatchObject({ status: 0, stderr: "" });
    const { page, problems } = await openPage(browser, pathToFileURL(cli.at("belay-s.html")).href, { offline: true });
    return { page, problems, read: (selector) => page.locator(selector).allTextContents() };
  }

  test("a live session shows its crash, doubt, retry, subagent and cost, all by keyboard", async (context) => {
    const cli = sandbox(context);
    const model = scriptedModel([{ text: "Allowed.", usage }]);
    const tools = [subagent({ name: "policy", description: "x", model }), spyTool("refund", { execute: never })];
    const replies = [transient({ usage }), { ...call("policy", { task: "May we?" }), usage }];
    const t = rig(() => replies.shift() ?? call("refund"), { store: sqliteStorage(cli.at("s.db")), tools });
    (await t.open()).prompt("Refund it").catch(() => {});
    await t.next("tool_start", ({ toolName }) => toolName === "refund");
    await new Promise(setImmediate);
    await (await t.crash()).resume();

    const { page, problems, read } = await inspect(cli);
    expect(await read(".chip")).toEqual(["1 crash", "1 uncertain call", "1 retry"]);
    expect(await read(".outlook h2")).toEqual(["Waiting for approval"]);
    expect((await read("dd")).slice(-2)).toEqual(["3,030", "$1.50"]);
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    expect(await read(".entry[aria-current] .tag")).toEqual(["uncertain"]);
    for (const key of ["Tab", "Tab", "Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    expect(await read(".lane[aria-current] b")).toEqual(["policy"]);
    expect(await read(".entry .text")).toEqual(["May we?", "Allowed."]);
    expect(problems).toEqual([]);
  });

  test("stored text stays text, wherever it is", async (context) => {
    const cli = sandbox(context);
    const markup = `</script><!--<script><u onclick="alert(1)">$& \0 \u2028`;
    const t = rig([{ text: markup, ...call(markup, { [markup]: markup }) }, "done"], {
      store: sqliteStorage(cli.at("s.db")),
    });
    const harness = await t.open();
    const images = [markup, "image/svg+xml", "image/gif"].map((mimeType) => ({ type: "image", mimeType, data: PIXEL }));
    await harness.prompt([{ type: "text", text: markup }, ...images]);
    const [first] = await harness.session.getBranch();
    for (const name of [markup, "__proto__"]) await harness.createLane(name, first.id);
    await harness.session.setName(markup);
    await harness.session.setLabel(first.id, markup);

    const { page, problems, read } = await inspect(cli);
    for (const selector of ["h1", ".lane b", ".entry .text", ".entry .tag", ".stretch .tag", ".call b"]) {
      expect(await read(selector), selector).toContain(markup);
    }
    expect(await read("u")).toEqual([]);
    expect(await page.locator("img").evaluateAll((all) => all.map((image) => image.naturalWidth))).toEqual([1]);
    expect(problems.filter((problem) => !problem.startsWith("data:image/gif"))).toEqual([]);
    await expect(page.evaluate("document.body.innerHTML = '<u>'")).rejects.toThrow("TrustedHTML");
  });

  test("of 10,000 entries few are drawn, and keys, search and the tree reach the rest", async (context) => {
    const cli = sandbox(context);
    const entry = (id, parentId) => {
      const message = { role: "user", content: [{ type: "text", text: `Said ${id}.` }] };
      return { type: "entry", lane: "main", entry: { type: "message", message, id, parentId, timestamp: 0 } };
    };
    const session = await Session.import(sqliteStorage(cli.at("s.db")), "s", [
      { type: "session", format: 1, id: "s" },
      ...Array.from({ length: 10_000 }, (_, n) => entry(`${n}`, n > 0 ? `${n - 1}` : null)),
      entry("aside", "5"),
      { type: "lane", name: "main", leafId: "9999" },
    ]);
    await session.close();

    const { page, problems, read } = await inspect(cli);
    const current = () => read(".entry[aria-current] .text");
    expect((await read(".entry")).length).toBeLessThan(200);
    expect(await current()).toEqual(["Said 9999."]);
    await page.locator(".entry[aria-current]").press("Home");
    await page.keyboard.press("j");
    expect(await current()).toEqual(["Said 1."]);
    await page.keyboard.type("/SAID 5000.\n");
    expect(await current()).toEqual(["Said 5000."]);
    await page.locator(".stretch").last().click();
    expect((await read(".entry .text")).slice(-2)).toEqual(["Said 5.", "Said aside."]);
    expect(problems).toEqual([]);
  });
});
