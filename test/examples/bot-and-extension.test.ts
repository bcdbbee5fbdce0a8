import { memoryStorage, Session } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { startBot } from "../../examples/chat-bot/bot.mjs";
import guardRails from "../../examples/hook-extension/guard-rails.mjs";
import { calls, latch, lines, never, rig, spyTool } from "../support/rig.js";

test("the chat bot keeps threads apart, runs a message once, and answers after a restart", async () => {
  const [storage, posts, asked, stuck] = [memoryStorage(), [], [], latch()];
  const model = scriptedModel(({ messages }) => {
    const said = lines(messages)
      .filter((line) => line.startsWith("user"))
      .join();
    if (asked.push(said) === 4) return stuck.open() ?? never();
    return said;
  });
  const start = async () =>
    startBot({ session: await Session.open(storage, "s"), model, post: (...post) => posts.push(post) });
  const bot = await start();
  const say = (thread, id) => bot.onMessage({ thread, id, text: id });
  await Promise.all([say("t1", "a"), say("t2", "b"), say("t1", "c"), say("t1", "c")]);
  expect(asked).toEqual(["user: a", "user: b", "user: a,user: c"]);
  say("t2", "d").catch(() => {});
  await stuck.opened;
  await bot.stop();
  await start();
  await expect.poll(() => posts.at(-1)).toEqual(["t2", "user: b,user: d"]);
});

test("the extension blocks, redacts, adds a tool and asks", async () => {
  const bash = spyTool("bash", { parameters: { type: "object" }, execute: () => "card 4242 4242 4242 4242" });
  const run = (command) => ["bash", { command }];
  const r = rig([calls(run("git push"), run("cat orders"), ["today"], run("rm x"))], {
    tools: [bash],
    extensions: [guardRails],
  });
  expect((await (await r.open()).prompt("go")).pending).toMatchObject([{ reason: "It deletes files." }]);
  expect((await r.transcript()).slice(2)).toEqual([
    expect.stringContaining("People push."),
    "result: card [card]",
    expect.stringMatching(/^result: \d{4}-\d\d-\d\d$/),
  ]);
});
