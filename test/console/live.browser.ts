// The console on a server.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { AgentHarness, askUser, defineTool, memoryStorage, startPool, textOf } from "belay-harness";
import { httpHandler } from "belay-harness/http";
import { scriptedModel } from "belay-harness/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { launchBrowser, noBrowser } from "../support/browser.js";
import { sandbox } from "../support/cli.js";
import { call, latch, never, rig, spyTool } from "../support/rig.js";
import { reader } from "./reader.js";

const HALF = "One two three";
const WHOLE = "One two three four five.";

describe.skipIf(noBrowser)("in Chromium", { timeout: 120_000 }, () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  beforeAll(async () => (browser = await launchBrowser()));
  afterAll(() => browser.close());

  /** A browser of its own. At the end it must have thrown nothing, and asked nothing of another origin. */
  async function visit(url, options = {}) {
    const page = await browser.newPage(options);
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on(
      "request",
      (request) => /^(data:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || problems.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.goto(url);
    const press = (name) => page.getByRole("button", { name, exact: true }).click();
    const say = async (text) => {
      await page.getByRole("textbox", { name: "Message", exact: true }).fill(text);
      await page.keyboard.press("Enter");
    };
    return { page, press, say, ...reader(page) };
  }

  describe("a reply in flight", () => {
    async function halted(context, route = async (link) => link) {
      const cli = sandbox(context);
      const start = async (port) => {
        const args = [
          "serve",
          "--store",
          "sqlite:s.db",
          "--port",
          port,
          "--app",
          join(import.meta.dirname, "halting-app.mjs"),
        ];
        const child = cli.start(args, { env: { BELAY_TOKEN: "a-token-for-this-test-alone" } });
        return { child, link: (await child.until(/http:\S+\?token=\S+\n/))[0].trim() };
      };
      const { child, link } = await start("0");
      const url = await route(link);
      const tab = await visit(`${url}#/new/s`);
      await tab.say("Count");
      await tab.text(".markdown").toBe(HALF);
      const endsExactly = async ({ text } = tab) => {
        await text(".session-header .badge").toBe("Idle");
        await text(".markdown").toBe(WHOLE);
        await text(".said").toBe("Count");
      };
      return {
        ...tab,
        url,
        child,
        endsExactly,
        finish: () => cli.write("go", ""),
        restart: () => start(new URL(link).port),
      };
    }

    test("goes on after a reload, and a second tab agrees", async (context) => {
      const { page, text, url, finish, endsExactly } = await halted(context);
      await page.reload();
      await text(".markdown").toBe(HALF);
      const other = await visit(`${url}#/sessions/s`);
      await other.text(".markdown").toBe(HALF);
      finish();
      await endsExactly();
      await endsExactly(other);
    });

    test("ends exactly after the connection drops, and the page says while it is down", async (context) => {
      const sockets = new Set();
      let isDown = false;
      const { text, texts, finish, endsExactly } = await halted(context, async (link) => {
        const { port } = new URL(link);
        const relay = createServer((near) => {
          if (isDown) return near.destroy();
          const far = connect(Number(port), "127.0.0.1");
          for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
          near.pipe(far).pipe(near);
        }).listen(0, "127.0.0.1");
        onTestFinished(() => void relay.close());
        await once(relay, "listening");
        return link.replace(`:${port}/`, `:${relay.address().port}/`);
      });
      isDown = true;
      for (const socket of sockets) socket.destroy();
      await text(".notice").toContain("cannot be reached");
      finish();
      isDown = false;
      await endsExactly();
      await texts(".notice").toEqual([]);
    });

    test("ends exactly after the server is killed and started again", async (context) => {
      const { text, child, restart, finish, endsExactly } = await halted(context);
      child.process.kill("SIGKILL");
      await text(".notice").toContain("cannot be reached");
      await restart();
      await text(".counter").toBe("1 crash");
      await text(".markdown").toBe(HALF);
      finish();
      await endsExactly();
    });
  });

  /** A pool under /agent, whose model calls the tool that a prompt names and then repeats the last message. */
  async function shop(tools = [], authorize = (request) => ({ by: request.headers.get("x-user") ?? "dana" })) {
    const model = scriptedModel(({ messages }) => {
      const { role, content } = messages.at(-1);
      const [, name, args] = (role === "user" && /^(\w+) (\{.*)/.exec(textOf(content))) || [];
      return name ? call(name, JSON.parse(args)) : `Heard: ${textOf(content)}`;
    });
    const store = memoryStorage();
    const pool = await startPool({
      store,
      harness: (session) => AgentHarness.create({ session, model, tools }),
    });
    const fetch = httpHandler({ pool, authorize, basePath: "/agent" });
    const server = serve({ fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false });
    await once(server, "listening");
    onTestFinished(async () => {
      server.close().closeAllConnections();
      await pool.close({ graceMs: 0 });
    });
    const run = async (id, prompt, options) => (await pool.lane(id).submit(prompt, options)).wait();
    return { pool, store, run, url: `http://127.0.0.1:${server.address().port}/agent` };
  }

  const payTool = () =>
    spyTool("pay", { needsApproval: true, parameters: z.object({ order: z.string(), cents: z.number().positive() }) });
  const PAY = 'pay {"order":"7","cents":900}';

  test("two people who approve at once cause one effect, and both see who it was", async () => {
    const pay = payTool();
    const { url, run } = await shop([pay]);
    await run("s", PAY);
    const people = await Promise.all(
      ["ann", "bob"].map((name) => visit(`${url}#/inbox`, { extraHTTPHeaders: { "x-user": name } })),
    );
    const [bothSent, answered] = [latch(), []];
    for (const { page } of people) {
      await page.route("**/approve?", async (route) => {
        if (answered.push(route) === 2) bothSent.open();
        await bothSent.opened;
        await route.continue();
      });
      await page.locator(".inbox-item").click();
    }
    await Promise.all(people.map(({ press }) => press("Approve")));
    for (const { text } of people) {
      await text(".markdown").toBe("Heard: ok");
      await text(".inbox-list h2").toBe("Nothing needs you");
    }
    const receipt = await people[0].page.locator(".receipt b").textContent();
    expect(receipt).toMatch(/^Approved by (ann|bob)$/);
    await people[1].text(".receipt b").toBe(receipt);
    expect(pay.starts).toHaveLength(1);
  });

  test("an edit that does not fit is explained and runs nothing, and one that fits runs", async () => {
    const pay = payTool();
    const { url, run } = await shop([pay]);
    await run("s", PAY);
    const { page, press, text } = await visit(`${url}#/sessions/s`);
    await press("Edit");
    for (const [cents, problem] of [
      ["9 dollars", "cents must be JSON"],
      ["9007199254740993", "rounded"],
      ["-5", "Too small"],
    ]) {
      await page.getByRole("textbox", { name: "cents" }).fill(cents);
      await page.getByRole("button", { name: "Approve as edited" }).press("Enter");
      await text(".dock .problem").toContain(problem);
    }
    await page.getByRole("textbox", { name: "cents" }).fill("250");
    await page.getByRole("button", { name: "Approve as edited" }).press("Enter");
    await text(".receipt b").toBe("Edited and approved by dana");
    await text(".call-line .badge").toBe("Done");
    expect(pay.starts.map(({ args }) => args)).toEqual([{ order: "7", cents: 250 }]);
  });

  test("on a phone, the inbox denies, answers and settles one after another, and lists who did", async () => {
    const ship = spyTool("ship", { execute: () => Promise.reject(new Error("Timed out")) });
    const { url, run, pool } = await shop([payTool(), askUser(), ship]);
    const { page, press, text, texts } = await visit(`${url}/#/inbox`, { viewport: { width: 360, height: 700 } });
    for (const [id, prompt] of [
      ["c", "ship {}"],
      ["b", 'ask_user {"question":"Where to?"}'],
      ["a/1 ?#%", PAY],
    ]) {
      await run(id, prompt);
      await text('[data-index="0"] .inbox-item .small').toBe(id);
    }
    await page.locator(".inbox-item").first().click();
    await press("Deny");
    await page.getByRole("textbox", { name: "Reason" }).fill("Too much");
    await page.keyboard.press("Enter");
    await text(".markdown").toContain("Too much");
    await page.getByRole("link", { name: "Next decision" }).click();
    await page.getByRole("textbox", { name: "Answer" }).fill("Leeds");
    await page.keyboard.press("Enter");
    await text(".markdown").toBe("Heard: Leeds");
    await page.getByRole("link", { name: "Next decision" }).click();
    await page.getByRole("button", { name: "It took effect" }).dblclick();
    await text(".call-line .badge").toBe("Uncertain");
    await page.getByRole("textbox", { name: "Result" }).press("Enter");
    await text(".call-line .badge").toBe("Settled");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    expect((await pool.pending()).items).toEqual([]);
    await page.goto(`${url}/#/inbox?show=decided`);
    await texts(".inbox-item .badge").toEqual(["Settled as done", "Answered", "Denied"]);
    await texts(".inbox-item > .one-line").toEqual(["By dana", "By dana: Leeds", "By dana: Too much"]);
  });

  test("a background call waits for its signal while the conversation goes on", async () => {
    const execute = async (_args, ctx) => ({ parcel: await ctx.waitFor("parcel") });
    const { url, run } = await shop([
      defineTool({
        name: "await_parcel",
        description: "x",
        parameters: z.object({}),
        replay: "steps",
        background: true,
        execute,
      }),
    ]);
    await run("s", "await_parcel {}");
    const { page, say, text } = await visit(`${url}#/sessions/s`);
    await text(".call-line").toMatch(/background.*Waits for a signal/);
    await say("Hello");
    await text(".markdown").toContain("Heard: Hello");
    await page.getByRole("textbox", { name: "Value" }).fill('"intact"');
    await page.keyboard.press("Enter");
    await text(".call-line").toMatch(/background.*Done/);
    await text(".turn .fields").toBe("parcelintact");
  });

  test("the composer attaches, steers, stops, queues and cancels, and a spent budget is raised", async () => {
    const { url, run } = await shop([spyTool("work", { readOnly: true, execute: never }), spyTool("look"), payTool()]);
    const { page, press, say, text, texts } = await visit(`${url}#/new/s`);
    await page
      .getByLabel("Attach a file")
      .setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Hi") });
    await say("work {}");
    await text(".turn .file").toContain("notes.txt");
    await text(".call-line .badge").toBe("Running");
    await say("Hurry");
    await text(".queued").toMatch(/^Steering.*Hurry$/);
    await press("Stop");
    await text(".session-header .badge").toBe("Stopped");
    await say(PAY);
    await text(".session-header .badge").toBe("Waiting for approval");
    await say("Later");
    await text(".queued").toMatch(/^QueuedLater/);
    await press("Cancel");
    await texts(".queued").toEqual([]);

    await run("spent", "look {}", { budget: { turns: 1 } });
    await page.goto(`${url}#/sessions/spent`);
    await press("Allow as much again");
    await text(".markdown").toBe("Heard: ok");
  });

  test("a prompt whose answer was lost is not repeated by sending it again, though the lane now takes steering", async () => {
    const { url, run } = await shop([spyTool("work", { readOnly: true, execute: never })]);
    await run("s", "Hello");
    const { page, say, press, text, texts } = await visit(`${url}#/sessions/s`);
    await page.route("**/prompt?", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await say("work {}");
    await text(".composer .problem").toContain("safe to send again");
    await press("Steer");
    await expect.poll(() => page.locator(".composer textarea").inputValue(), { timeout: 30_000 }).toBe("");
    await texts(".said").toEqual(["Hello", "work {}"]);
    await texts(".queued").toEqual([]);
  });

  test("a run that a bare harness left is not called running, can be resumed, and has its step settled", async () => {
    const tools = [
      spyTool("ship", { replay: "steps", execute: (_args, ctx) => ctx.step("label", () => started.open() ?? never()) }),
    ];
    const started = latch();
    const { url, store } = await shop(tools);
    const harness = await rig([call("ship")], { store, tools }).open();
    harness.prompt("go").catch(() => {});
    await started.opened;
    await harness.close({ graceMs: 0 });
    const { page, press, text } = await visit(`${url}#/sessions/s`);
    await text(".callout h2").toBe("Running, or cut off");
    await press("Resume");
    await text(".dock-body p").toContain("its step label");
    await press("It did not run");
    await page.getByRole("button", { name: "Settle as not run" }).press("Enter");
    await text(".receipt b").toBe("Step settled by dana");
  });

  test("the list is live, pages as it scrolls, and is searched, filtered and opened by keyboard", async () => {
    const { url, run, pool } = await shop([payTool()]);
    const { page, text, texts, press } = await visit(url);
    await text(".empty h2").toBe("No sessions yet");
    await run("oldest", PAY);
    await text("a.session-row .badge").toBe("Needs approval");
    await Promise.all(Array.from({ length: 250 }, (_, n) => run(`user-${n}`, "Hi")));
    await text(".sessions > header > .muted").toBe("200+");
    await page.keyboard.press("j");
    const atEnd = () => page.keyboard.press("End").then(() => page.locator(".session-row b").allTextContents());
    await expect.poll(atEnd, { timeout: 30_000 }).toContain("oldest");
    await page.getByRole("link", { name: "Waiting", exact: true }).click();
    await texts(".session-row b").toEqual(["oldest"]);
    await page.goBack();
    await page.keyboard.type("/user-249");
    await texts(".session-row b").toEqual(["user-249"]);
    for (const key of ["Escape", "j", "Enter"]) await page.keyboard.press(key, { delay: 50 });
    await text("h1").toBe("user-249");

    await page.getByRole("link", { name: "Details" }).click();
    await press("Delete session");
    await press("Delete for good");
    await text("h1").toBe("Sessions");
    expect((await pool.sessions({ prefix: "user-249" })).sessions).toEqual([]);
  });

  test("i, j and Enter open the first item of the inbox", async () => {
    const { url, run } = await shop([payTool()]);
    await run("s", PAY);
    const { page, text } = await visit(url);
    await text("a.session-row .badge").toBe("Needs approval");
    for (const key of ["i", "j", "Enter"]) await page.keyboard.press(key, { delay: 50 });
    await text(".session-header .badge").toBe("Waiting for approval");
  });

  test("someone who may not open the console is told so on a page, and a program in JSON", async () => {
    const { url } = await shop([], () => false);
    const { text } = await visit(url);
    await text("h1").toBe("You do not have access");
    expect(await (await fetch(url)).json()).toMatchObject({ error: { code: "forbidden" } });
  });

  test("a refusal, a missing session and one that was deleted and started again are each told truly", async () => {
    const { url, run, pool } = await shop(
      [payTool()],
      (_, { action, sessionId }) => action !== "approve" && sessionId !== "private",
    );
    await run("s", PAY);
    const { page, press, text, texts } = await visit(`${url}#/sessions/private`);
    await text(".empty h2").toBe("You do not have access");
    await page.goto(`${url}#/sessions/s`);
    await press("Approve");
    await text(".dock .problem").toContain("approve");
    await pool.delete("s");
    await text(".empty h2").toBe("There is no such session");
    await run("s", "Again");
    await texts(".said").toEqual(["Again"]);
    await expect(page.evaluate("document.body.innerHTML = '<u>'")).rejects.toThrow("TrustedHTML");
  });

  test("belay demo --web needs no key, says that it is scripted, has every state, and answers a visitor", async (context) => {
    const [link] = await sandbox(context)
      .start(["demo", "--web"])
      .until(/http:\S+\n/);
    const { page, press, text, texts } = await visit(link.trim());
    await text(".notice").toContain("scripted");
    const states = ["Running", "Idle", "Failed", "Needs approval", "Needs an answer", "Uncertain call"];
    const causes = ["Sleeping", "Out of budget", "Provider is down"];
    await texts(".session-row .badge").toEqual(expect.arrayContaining([...states, ...causes]));
    await page.keyboard.press("n");
    await press("Order 1042 arrived broken");
    await press("Approve");
    await text(".markdown").toContain("Your refund of $89.00 is on its way");
  });
});
