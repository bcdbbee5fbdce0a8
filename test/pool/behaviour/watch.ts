import { AgentHarness, ok, textOf } from "belay-harness";
import { expect, test } from "vitest";
import { eventually } from "../../support/cli.js";
import { outcomeOf } from "../stores.js";

const textsOf = ({ lanes: [main] }) => main.messages.map(({ content }) => textOf(content));

/** Following a session. */
export function testWatch(rigOf) {
  test("a watcher gets each event of every lane once, from before the session exists and across its waits", async (context) => {
    const rig = await rigOf(context);
    const heard = [];
    const pool = await rig.start({
      harness: rig.app({ extensions: [(harness) => harness.subscribe((event) => heard.push(event))] }),
    });
    const events = [];
    const { snapshot, unsubscribe } = await pool.watch("s", (event) => events.push(event));
    expect(snapshot).toMatchObject({ sessionId: "s", lanes: [{ lane: "main", status: "idle", messages: [] }] });

    const { pending } = await outcomeOf(pool.lane("s").submit("do ask"));
    await outcomeOf(pool.lane("s").approve(pending[0].callId));
    await outcomeOf(pool.lane("s", "side").submit("Hi"));
    const expected = heard.filter(({ type }) => type !== "close");
    await eventually(() => expect(events).toEqual(expected));
    unsubscribe();
    await outcomeOf(pool.lane("s").submit("unseen"));
    expect(events).toHaveLength(expected.length);
  });

  test("a watcher that joins during a reply gets its text so far, and then the rest", async (context) => {
    let letGoOn = (_?: unknown) => {};
    const goOn = new Promise((resolve) => {
      letGoOn = resolve;
    });
    let isHalfway = false;
    const generate = async (_request, { update }) => {
      update({ type: "text_delta", delta: "First half, " });
      isHalfway = true;
      await goOn;
      update({ type: "text_delta", delta: "second half" });
      return ok({ content: [{ type: "text", text: "First half, second half" }], stopReason: "stop" });
    };
    const model = { provider: "test", id: "slow", generate };
    const pool = await (await rigOf(context)).start({ harness: (session) => AgentHarness.create({ session, model }) });
    await pool.lane("s").submit("Hi");
    await eventually(() => expect(isHalfway).toBe(true));

    let text = "";
    const { snapshot } = await pool.watch("s", (event) => {
      if (event.type === "snapshot") text = event.snapshot.lanes[0].streaming;
      if (event.type === "message_update") text += event.assistantMessageEvent.delta;
    });
    text = snapshot.lanes[0].streaming;
    await eventually(() => expect(text).toBe("First half, "));
    expect(snapshot.lanes[0].status).toBe("running");
    letGoOn();
    await eventually(() => expect(text).toBe("First half, second half"));
  });

  test("a watcher gets a new snapshot after work outside the pool, and after a deletion", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    await outcomeOf(pool.lane("s").submit("one"));
    const snapshots = [];
    const { snapshot } = await pool.watch("s", (event) => event.type === "snapshot" && snapshots.push(event.snapshot));
    expect(textsOf(snapshot)).toEqual(["one", "one"]);
    await rig.bare("s", (harness) => harness.prompt("two"));
    await eventually(() => expect(textsOf(snapshots.at(-1))).toEqual(["one", "one", "two", "one | two"]));
    await pool.delete("s");
    await eventually(() => expect(textsOf(snapshots.at(-1))).toEqual([]));
  });
}
