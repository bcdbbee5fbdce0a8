import { AgentHarness, textOf } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { clerk } from "./behaviour/waiting.js";
import { virtualWorld } from "./virtual.js";

const nap = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Starts a pool again whenever it has died, as a supervisor would. */
function supervised(world, options) {
  const state = { deaths: 0, pool: undefined, started: undefined };
  const start = () => {
    state.started = world.start(options).then((pool) => Object.assign(state, { pool }));
  };
  state.die = () => {
    const never = world.kill();
    state.deaths++;
    start();
    return never;
  };
  start();
  return state;
}

test.for(["tool", "before_run", "before_run_end", "function"])(
  "a run whose %s always kills its process is given up on, and its neighbours complete",
  async (place) => {
    const world = virtualWorld();
    const execute = (_, { sessionId }) => (place === "tool" && sessionId === "deadly" ? host.die() : nap(4000));
    const make = clerk({ replay: "safe", execute });
    const harness = async (session) => {
      if (session.id === "deadly" && place === "function") await host.die();
      const made = await make(session);
      if (session.id === "deadly" && place.startsWith("before")) made.harness.hooks.on(place, host.die);
      return made;
    };
    const host = supervised(world, { harness });
    await host.started;
    for (const id of ["a", "b"]) await host.pool.lane(id).submit("go", { runId: "r" });
    void host.pool.lane("deadly").submit("go", { runId: "r" });
    await world.pass(2 * 60_000);

    const outcomeOf = (id) => host.pool.lane(id).run("r").wait();
    expect(await outcomeOf("deadly")).toMatchObject({ status: "failed", error: { code: "attempts_exhausted" } });
    expect(await outcomeOf("a")).toMatchObject({ status: "completed" });
    expect(await outcomeOf("b")).toMatchObject({ status: "completed" });
    expect(host.deaths).toBeLessThanOrEqual(5);
    expect((await host.pool.sessions({ state: "idle" })).sessions).toHaveLength(3);
  },
);

const noTenant = () => Promise.reject(new Error("No such tenant."));

test.for([
  ["throws", noTenant, "No such tenant."],
  ["throws after it has made a harness", (make) => make().then(noTenant), "No such tenant."],
  ["hangs", () => new Promise(() => {}), "The harness function took over two minutes."],
])("a harness function that always %s fails the approved run with the reason", async ([, broken, reason]) => {
  const world = virtualWorld();
  const working = clerk({ needsApproval: true, execute: () => "Paid" });
  let build = (make) => make();
  const pool = await world.start({ harness: (session) => build(() => working(session)) });
  const { pending } = await (await pool.lane("s").submit("go")).wait();
  build = broken;
  const run = await pool.lane("s").approve(pending[0].callId);
  await world.pass(15 * 60_000, 10_000);
  expect((await run.wait()).error.message).toBe(`The workers gave up after 5 tries. ${reason}`);
  expect(await pool.lane("s").current()).toBeUndefined();
});

test("a prompt waits for as long as the pool lacks what its session requires", async () => {
  const world = virtualWorld();
  let missing: string | undefined = "It needs its guard.";
  const pool = await world.start({ harness: (session) => clerk({ execute() {} }, { missing })(session) });
  const run = await pool.lane("s").submit("hello");
  await world.pass(10 * 60_000, 5000);
  expect(world.problems[0].message).toContain("It needs its guard.");
  missing = undefined;
  await world.pass(61_000);
  expect((await run.wait()).text).toBe("You said hello.");
});

test.for(["the harness function", "a request", "a safe tool"])(
  "losing its lock during %s counts against no run",
  async (place) => {
    const world = virtualWorld();
    const slow = async (here) => here === place && nap(4000);
    const model = scriptedModel(async ({ messages }) => {
      await slow("a request");
      return messages.length === 1
        ? { toolCalls: [{ name: "work", args: { cents: 1 } }] }
        : textOf(messages.at(-1).content);
    });
    const make = clerk({ replay: "safe", execute: () => slow("a safe tool").then(() => "Done") }, { model });
    const pool = await world.start({ harness: (session) => slow("the harness function").then(() => make(session)) });
    const run = await pool.lane("s").submit("go");
    for (let round = 0; round < 8; round++) {
      while (world.writers.size === 0) await world.pass(1000);
      await world.pass(1000);
      world.cutLocks();
    }
    await world.pass(2 * 60_000);
    expect(await run.wait()).toMatchObject({ status: "completed", text: "Done" });
  },
);

// A lane is sent a prompt that waits for a signal and an approval, and one behind it. The process dies before its
// nth write, for every n, and the client repeats whatever was not acknowledged.
test("whichever write a death comes before, every request takes effect once", async () => {
  for (let fatal = 1, writes = Infinity; fatal <= writes; fatal++) {
    const world = virtualWorld();
    const effects = [];
    const model = scriptedModel(({ messages }) => {
      const said = messages.filter(({ role }) => role === "user").map(({ content }) => textOf(content));
      return messages.length === 1 ? { toolCalls: [{ name: "refund" }] } : said.join(" ");
    });
    const execute = async (_, ctx) => {
      const parcel = await ctx.waitFor("parcel");
      await ctx.sleep(3000);
      return ctx.step("pay", () => effects.push(parcel), {
        recover: () => ({ status: effects.length > 0 ? "done" : "not_run" }),
      });
    };
    const tools = [
      {
        name: "refund",
        description: "Refund",
        parameters: { type: "object" },
        replay: "steps",
        needsApproval: true,
        execute,
      },
    ];
    const host = supervised(world, { harness: (session) => AgentHarness.create({ session, model, tools }) });
    let count = 0;
    world.beforeAppend = () => ++count === fatal && host.die();
    const acknowledged = async (send) => {
      let isDone = false;
      for (; !isDone; await world.pass(0)) {
        await host.started;
        send(host.pool).then(() => (isDone = true));
      }
    };

    await acknowledged((pool) => pool.lane("s").submit("first", { runId: "1" }));
    await acknowledged((pool) => pool.lane("s").submit("second", { runId: "2" }));
    await acknowledged((pool) => pool.lane("s").steer("steer", { id: "3" }));
    let asked = {};
    while (asked.kind !== "signal") {
      await acknowledged(async (pool) => {
        [asked = {}] = (await pool.pending()).items;
        if (asked.kind === "approval") await pool.lane("s").approve(asked.callId);
      });
    }
    await acknowledged((pool) => pool.lane("s").signal("parcel", "intact", { id: "4" }));
    await world.pass(5000);

    const story = `a death before write ${fatal}`;
    expect((await host.pool.sessions()).sessions, story).toMatchObject([{ state: "idle" }]);
    expect((await host.pool.lane("s").run("2").wait()).text, story).toBe("first steer second");
    expect(effects, story).toEqual(["intact"]);
    expect(world.problems, story).toEqual([]);
    await host.pool.close();
    if (host.deaths === 0) writes = count;
  }
});
