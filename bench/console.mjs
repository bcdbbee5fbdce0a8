// The console in Chromium, on a store of 100,000 sessions and on one session of 20,000 entries.
// Usage: node bench/console.mjs [SESSIONS] [ENTRIES], after a build, with chromium on the PATH.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { AgentHarness, defineTool, Session } from "../dist/index.js";
import { sqliteStorage } from "../dist/sqlite.js";
import { scriptedModel } from "../dist/testing.js";
import { inScratch, printTable, round } from "./measure.mjs";

const [sessions = 100_000, entries = 20_000] = process.argv.slice(2).map(Number);
const REPLY =
  "Here is **the answer**, with `code`:\n\n- one point\n- and another, which is somewhat longer than the first";
const execute = ({ order }) => ({ order, item: "Kettle", cents: 8900 });
const tools = [defineTool({ name: "look", description: "x", parameters: { type: "object" }, readOnly: true, execute })];
const model = scriptedModel(({ step, messages }) => {
  const last = messages.at(-1);
  return step === "assistant" && last.role === "user"
    ? { toolCalls: [{ name: "look", args: { order: last.content[0].text } }] }
    : REPLY;
});

/** What `belay serve --app` loads. */
const app = (session) => AgentHarness.create({ session, model, tools });
export default app;

async function fill(file) {
  const storage = sqliteStorage(file);
  const { harness } = await app(await Session.open(storage, "long"));
  for (let run = 0; run < entries / 4; run++) await harness.prompt(`order-${run}-`);
  const ids = Array(sessions - 1).keys();
  const create = async () => {
    for (const n of ids) await (await Session.open(storage, `user-${n}`)).close();
  };
  await Promise.all(Array.from({ length: 256 }, create));
  await harness.close();
}

/** Runs in the page: scrolls a list for 300 frames, and gives the time between them. */
async function frameTimes(list, pixels) {
  const times = [];
  for (let last = await new Promise(requestAnimationFrame); times.length < 300; ) {
    list.scrollTop += pixels;
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times.sort((a, b) => a - b);
}

/** Runs in the page: holds the list at its end until it has no more to load. */
async function dragToEnd(list) {
  while (document.querySelector(".sessions > header").textContent.includes("+")) {
    list.scrollTop = list.scrollHeight;
    await new Promise(requestAnimationFrame);
  }
}

async function measure(page, link) {
  const rows = [];
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busyMs = async () =>
    1000 * (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const time = async (name, act, shown) => {
    const [busy, start] = [await busyMs(), performance.now()];
    await act();
    await page.waitForFunction(
      ([css, text]) => [...document.querySelectorAll(css)].some((it) => it.textContent.includes(text)),
      shown,
    );
    rows.push([name, `${round(performance.now() - start)} ms`, `${round((await busyMs()) - busy)} ms`]);
  };
  const scroll = async (name, selector, pixels) => {
    const busy = await busyMs();
    const times = await page.locator(selector).evaluate(frameTimes, pixels);
    const perFrame = ((await busyMs()) - busy) / times.length;
    rows.push([
      `${name}: a frame, median and 95th percentile`,
      `${round(times[150])} and ${round(times[285])} ms`,
      `${round(perFrame)} ms`,
    ]);
  };
  const type = (text) => page.getByRole("searchbox").fill(text);

  await time("Open the list", () => page.goto(link), ["a.session-row", "user-"]);
  await scroll("Scroll the list", ".list", 200);
  await time("Drag it to its very end", () => page.locator(".list").evaluate(dragToEnd), [".sessions > header", ""]);
  await scroll("Scroll it there", ".list", -200);
  await time("Find a session by its id", () => type("long"), ["a.session-row", "long"]);
  await time("Open the long session", () => page.keyboard.press("Enter"), [".said", `order-${entries / 4 - 1}-`]);
  await scroll("Scroll the conversation", ".conversation .list", -100);
  await scroll("Scroll the timeline", "aside .list", -100);
  await time("Search it, and show the match", () => type("order-7-").then(() => page.keyboard.press("Enter")), [
    "mark",
    "order-7-",
  ]);
  await type("");
  await page.locator(".conversation .to-end").click();
  await page.getByRole("textbox", { name: "Message" }).fill("One more");
  await time("Send a prompt, and show its call as done", () => page.keyboard.press("Enter"), [
    ".call-line",
    "One moreDone",
  ]);
  await devtools.send("HeapProfiler.collectGarbage");
  rows.push([
    "The page's heap by then",
    `${round((await devtools.send("Runtime.getHeapUsage")).usedSize / 1e6)} MB`,
    "",
  ]);
  return rows;
}

async function main(dir) {
  const file = join(dir, "store.db");
  await fill(file);
  const args = [
    join(import.meta.dirname, "../dist/cli.js"),
    "serve",
    "--store",
    `sqlite:${file}`,
    "--port",
    "0",
    "--app",
    import.meta.filename,
  ];
  const server = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "ignore"] });
  const [link] = await once(server.stdout, "data");
  const browser = await chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 820 } });
    printTable(
      [`${round(sessions)} sessions, one of ${round(entries)} entries`, "Elapsed", "CPU of the page's thread"],
      await measure(page, `${link}`.trim()),
    );
  } finally {
    await browser.close();
    server.kill();
    await once(server, "exit");
  }
}

if (process.argv[1] === import.meta.filename) await inScratch(main);
