import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { GREETING } from "../../examples/support-desk/model.mjs";
import { launchBrowser, noBrowser } from "../support/browser.js";
import { eventually, sandbox } from "../support/cli.js";
import { skipPostgres, startPostgres } from "../support/postgres.js";

const SERVER = join(import.meta.dirname, "../../examples/support-desk/server.mjs");

let browser: Awaited<ReturnType<typeof launchBrowser>>;
let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  if (!noBrowser) browser = await launchBrowser();
  if (!noBrowser && !skipPostgres) postgres = await startPostgres();
});
afterAll(() => Promise.all([browser?.close(), postgres?.stop()]));

/** The example's processes, behind a balancer that gives each connection to the next of them, and can cut them all. */
async function startDesk(context, store, processes) {
  const { cwd, env, read } = sandbox(context);
  const servers = [];
  const sockets = new Set();
  let log = "";
  let turn = 0;
  async function start() {
    const child = spawn(process.execPath, [SERVER], { cwd, env: { ...env, STORE: store, PORT: "0" } });
    context.onTestFinished(() => void child.kill("SIGKILL"));
    child.stderr.on("data", (text) => (log += text));
    const [line] = await Promise.race([once(child.stdout, "data"), once(child, "close").then(() => [log])]);
    servers.push({ child, url: /http:\S+/.exec(line)?.[0] ?? expect.fail(log) });
  }
  const balancer = createServer((near) => {
    if (servers.length === 0) return near.destroy();
    const far = connect(new URL(servers[turn++ % servers.length].url).port, "127.0.0.1");
    near.pipe(far).pipe(near);
    for (const socket of [near, far]) {
      sockets.add(socket.on("error", () => {}));
      socket.on("close", () => [near.destroy(), far.destroy()]);
    }
  }).listen(0, "127.0.0.1");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  context.onTestFinished(() => {
    balancer.close();
    cut();
  });
  const startAll = () => Promise.all(Array.from({ length: processes }, start));
  await startAll();
  const url = `http://127.0.0.1:${balancer.address().port}`;
  return {
    servers,
    cut,
    log: () => log,
    refunds: () => read("refunds.jsonl")?.trim().split("\n") ?? [],
    async killAndRestart() {
      await Promise.all(servers.splice(0).map(({ child }) => child.kill("SIGKILL") && once(child, "exit")));
      await startAll();
    },
    async signIn(name) {
      const page = await browser.newPage();
      context.onTestFinished(() => page.close());
      await page.goto(`${url}/sign-in/${name}`);
      return page;
    },
  };
}

const ask = (url, user, body = undefined) =>
  fetch(url, {
    method: body ? "POST" : "GET",
    headers: { cookie: `user=${user}` },
    body: body && JSON.stringify(body),
  });
const shown = (page) => page.locator("article").allTextContents();

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

const expectAtRest = (page, messages) =>
  eventually(async () => {
    expect(await shown(page)).toEqual(messages);
    expect(await page.getByRole("log").getAttribute("aria-busy")).toBe("false");
    expect(await page.getByRole("alert").count()).toBe(0);
  });

describe.skipIf(noBrowser).for([
  { name: "SQLite", processes: 1, storeOf: () => "sqlite:support.db", skip: false },
  {
    name: "PostgreSQL, with two processes",
    processes: 2,
    storeOf: () => postgres.createDatabase(),
    skip: skipPostgres,
  },
])("the support desk on $name", { timeout: 240_000 }, ({ processes, storeOf, skip }) => {
  test.skipIf(skip)("a reply ends whole in two tabs, after a reload, a cut connection and a kill", async (context) => {
    const desk = await startDesk(context, await storeOf(), processes);
    const [page, other] = [await desk.signIn("ada"), await desk.signIn("ada")];
    const messages = [];
    for (const disturb of [() => page.reload(), desk.cut, desk.killAndRestart]) {
      const text = `Hello <img src="/${messages.length}" onerror="alert(1)">`;
      await say(page, text);
      const partial = await page.waitForFunction((place) => {
        const text = document.querySelectorAll("article")[place]?.textContent;
        return text?.length > 10 && text;
      }, messages.length + 1);
      expect((await partial.jsonValue()).length).toBeLessThan(GREETING.length);
      await disturb();
      messages.push(text, GREETING);
      await expectAtRest(page, messages);
      await expectAtRest(other, messages);
    }
    expect(await page.locator("img").count()).toBe(0);
  });

  test.skipIf(skip)(
    "a refund that two supervisors approve is paid once, and the customer hears of it",
    async (context) => {
      const desk = await startDesk(context, await storeOf(), processes);
      const page = await desk.signIn("ada");
      await say(page, "I want a refund");
      await expectAtRest(page, ["I want a refund", "What is the order's number?"]);
      await say(page, "It is 1042");
      await page.getByText("refund 1042: waits for a supervisor").waitFor({ timeout: 60_000 });

      const [first, second] = [desk.servers[0].url, desk.servers.at(-1).url].map((url) => `${url}/agent`);
      const [{ callId }] = (await (await ask(`${first}/pending`, "sam")).json()).items;
      const approve = (url, user) => ask(`${url}/sessions/ada%2Fsupport/approve`, user, { callId });
      expect((await approve(first, "ada")).status).toBe(403);
      expect((await ask(`${second}/chat/ada%2Fsupport`, "bob")).status).toBe(403);
      await Promise.all([approve(first, "sam"), approve(second, "sue")]);

      await expectAtRest(page, [
        "I want a refund",
        "What is the order's number?",
        "It is 1042",
        expect.stringMatching(/refund 1042: done.*There is news of your refund. Refunded \$40 for order 1042.$/),
      ]);
      expect(desk.refunds()).toHaveLength(1);
      expect(desk.log()).toBe("");
    },
  );
});
