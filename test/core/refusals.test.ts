// Servers that refuse by rules of their own, in words that match none of our patterns.
import { textOf } from "belay-harness";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { image, PDF, PNG, PROVIDERS, served, text } from "../adapters/models/fixtures.js";
import { call, calls, lines, rig, spyTool } from "../support/rig.js";

const POISON = "zebra-17";
const wire = (request) => JSON.stringify(request.body);
const imagesIn = ({ messages }) => messages.reduce((sum, { images }) => sum + images, 0);
const filler = (chars) => "some plain words\n".repeat(chars / 17);
const concessions = (r) => r.events.flatMap((event) => (event.type === "concession" ? event.message : []));
const storedMessages = async (r) => (await r.harness.session.getBranch()).flatMap(({ message }) => message ?? []);

/** An agent whose model calls `fetch` when told to, on a server that answers `refusal` to whatever `breaks` its rule. */
async function agentOn(
  provider,
  breaks,
  { outputs = [], refusal = { status: 400, error: "Computer says no." }, ...options } = {},
) {
  let owed = 0;
  const { model, server, sent } = await served(provider, (request) => {
    if (breaks(request)) return refusal;
    if (/Reply with OK\.$/.test(request.messages.at(-1).text) || request.tools.length === 0) return "OK";
    const isPlainest = request.body.tools.some((tool) => JSON.stringify(tool).includes("follow this schema"));
    return !isPlainest && owed-- > 0 ? { thinking: "Hmm", ...call("fetch") } : "done";
  });
  const tool = spyTool("fetch", { execute: (_args, _ctx, count) => outputs[count - 1] ?? "fetched" });
  const r = rig([], { model, tools: [tool], thinkingLevel: "low", ...options });
  await r.open();
  const ask = (input, fetches = 0) => {
    owed = fetches;
    return r.harness.prompt(input);
  };
  return Object.assign(r, { ask, server, sent, tool });
}

test("under any hidden rule the next prompt works, at a bounded cost, and the session stays whole", async () => {
  const rule = fc.oneof(
    fc.record({ size: fc.integer({ min: 14_000, max: 60_000 }) }),
    fc.record({ images: fc.integer({ min: 0, max: 5 }) }),
    fc.record({
      field: fc.constantFrom(
        "stream_options",
        "cache_control",
        "include",
        "prompt_cache_key",
        "reasoning_effort",
        "reasoning_content",
        "effort",
        "system",
      ),
    }),
    fc.record({ poison: fc.constantFrom("prompt", "result"), turn: fc.nat(3) }),
  );
  const turn = fc.record({ chars: fc.integer({ min: 20, max: 20_000 }), images: fc.nat(3) });
  const scenario = fc.tuple(
    fc.constantFrom(...PROVIDERS),
    rule,
    fc.array(turn, { minLength: 4, maxLength: 6 }),
    fc.constantFrom(400, 403, 422, 451),
  );
  const property = fc.asyncProperty(
    scenario,
    async ([provider, { size, images, field, poison, turn }, turns, status]) => {
      let refused = 0;
      const breaks = (request) =>
        (wire(request).length > size ||
          imagesIn(request) > images ||
          wire(request).includes(field ? `"${field}"` : POISON)) &&
        ++refused > 0;
      const isPoisoned = (where, at) => poison === where && at === turn;
      const outputs = turns.map(({ chars, images }, at) => [
        text(
          `${filler(chars / 2)} ${isPoisoned("result", at) ? POISON : "fine"} ${filler(chars / 2)}`.slice(0, 20_020),
        ),
        ...Array(images).fill(image()),
      ]);
      const r = await agentOn(provider, breaks, { outputs, refusal: { status, error: "Computer says no." } });
      for (const at of turns.keys()) {
        const before = r.server.requests.length;
        const outcome = await r.ask(isPoisoned("prompt", at) ? `Say ${POISON}` : `Fetch ${at}`, 1);
        expect(outcome.error?.message ?? outcome.status).toMatch(
          isPoisoned("prompt", at) ? /Computer says no/ : /^completed$/,
        );
        expect(r.server.requests.length - before).toBeLessThan(40);
      }
      const results = (await storedMessages(r)).filter(({ role }) => role === "toolResult");
      expect(results.map(({ content }) => content)).toEqual(outputs.slice(0, results.length));
      expect(r.server.requests.flatMap((request) => request.refused ?? [])).toEqual([]);
      await r.crash();
      const refusedBefore = refused;
      expect((await r.ask("Thanks")).text).toBe("done");
      if (poison || images !== undefined) expect(refused).toBe(refusedBefore);
      await r.server.close();
    },
  );
  await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 16) });
}, 200_000);

describe("content that is refused", () => {
  const poisoned = (request) => wire(request).includes(POISON);

  test("in one of several results is replaced by a note that says that the call succeeded", async () => {
    const r = rig(({ messages, probe }) => {
      if (lines(messages).join().includes(POISON)) return { failure: { kind: "refused", message: "No." } };
      return messages.length === 1 && !probe ? calls(["get"], ["get"], ["get"]) : "done";
    });
    const get = spyTool("get", { execute: (_args, _ctx, count) => (count === 2 ? POISON : "fine") });
    expect((await (await r.open({ tools: [get] })).prompt("go")).text).toBe("done");
    const note = expect.stringMatching(/left out.*The call succeeded/);
    expect(lines(r.requests.at(-1).messages).slice(2)).toEqual(["result: fine", note, "result: fine"]);
    expect(concessions(r)).toEqual(["Requests now leave out 1 message. No."]);
  });

  test("is left out for that model and that branch alone", async () => {
    const r = await agentOn("openai-compatible", poisoned, { outputs: [POISON] });
    await r.ask("go", 1);
    const result = (await r.harness.session.getBranch()).find(({ message }) => message?.role === "toolResult");
    const other = await served("anthropic", () => "ok");
    await r.harness.setModel(other.model);
    await r.ask("again");
    expect(wire(other.sent())).toContain(POISON);
    const lane = await r.harness.createLane("earlier", result.id);
    expect(lines((await lane.snapshot()).messages).join()).toContain(POISON);
  });

  test("deep in the history is found, once the server's rule has changed", async () => {
    let isStrict = false;
    const r = await agentOn("anthropic", (request) => isStrict && poisoned(request));
    for (let at = 0; at < 12; at++) await r.ask(at === 2 ? POISON : `Question ${at}`);
    isStrict = true;
    expect((await r.ask("Next")).text).toBe("done");
    expect(wire(r.sent()).match(/Question/g)).toHaveLength(11);
  });

  test("does not stop a compaction", async () => {
    let isStrict = false;
    const r = await agentOn("openai", (request) => isStrict && poisoned(request));
    await r.ask(`EARLY ${filler(3000)} ${POISON} ${filler(3000)} LATE`);
    isStrict = true;
    expect((await r.harness.compact()).status).toBe("completed");
    expect(wire(r.sent())).toMatch(/EARLY.*A part was left out.*LATE/);
  });

  test("by a filter that ends the reply fails that run with its reason, and not the next", async () => {
    const r = await agentOn("anthropic", poisoned, { refusal: { stop: "refusal" } });
    const { error } = await r.ask(POISON);
    expect(error).toMatchObject({
      code: "model_refused",
      message: expect.stringContaining("It asks for malware. (cyber)"),
    });
    expect((await r.ask("Hello")).text).toBe("done");
  });

  test("with a 500 is found once the retries are used up", async () => {
    const r = await agentOn("openai-compatible", poisoned, {
      outputs: [POISON],
      refusal: { status: 500, error: "Oops" },
    });
    expect((await r.ask("go", 1)).text).toBe("done");
  });

  test("is looked for with the hooks applied, and the search is paid for", async () => {
    const r = await agentOn("openai", poisoned, { outputs: [`${POISON} hunter2`] });
    const hide = (message) => ({ ...message, content: [text(textOf(message.content).replace("hunter2", "***"))] });
    r.harness.hooks.on("transform_context", ({ messages }) => ({
      messages: messages.map((message) => (message.role === "toolResult" ? hide(message) : message)),
    }));
    const { usage } = await r.ask("go", 1);
    expect(r.server.requests.map(wire).join()).not.toContain("hunter2");
    expect(usage.output).toBe(10 * r.server.requests.filter((request) => !poisoned(request)).length);
  });
});

test.each([400, 401, 403, 404])("a %i that is not about the conversation changes nothing", async (status) => {
  const sentAfter = async (isClosedFor) => {
    let isClosed = false;
    const r = await agentOn("anthropic", () => isClosed, { refusal: { status, error: "Closed." } });
    await r.ask([text(filler(12_000)), image(), PDF], 1);
    isClosed = isClosedFor;
    const outcome = await r.ask("Second");
    isClosed = false;
    await r.ask("Third");
    return { r, outcome, body: r.sent().body };
  };
  const [closed, open] = [await sentAfter(true), await sentAfter(false)];
  expect(closed.outcome.error.message).toContain("Closed.");
  expect(concessions(closed.r)).toEqual([]);
  const firstTurns = ({ messages, max_tokens: _, ...rest }) => JSON.stringify([rest, messages.slice(0, 2)]);
  expect(firstTurns(closed.body)).toBe(firstTurns(open.body));
});

describe("images", () => {
  test("one that is refused after 20 good ones goes alone", async () => {
    const bad = image(`${PNG.slice(0, 40)}BROKEN`);
    const r = await agentOn("openai-compatible", (request) => wire(request).includes("BROKEN"));
    await r.ask(Array(20).fill(image()));
    expect((await r.ask([text("And this?"), bad])).text).toBe("done");
    expect(imagesIn(r.sent())).toBe(20);
  });

  test("over a server's number go oldest first, for good", async () => {
    const shown = ({ messages }) => messages.flatMap(({ content }) => content.flatMap(({ data }) => data ?? []));
    const r = rig((request) => (shown(request).length > 1 ? { failure: { kind: "too_large", message: "413" } } : "ok"));
    await (await r.open()).prompt([..."ABCD"].map((data) => image(data)));
    const before = r.requests.length;
    await (await r.crash()).prompt("and?");
    expect(r.requests.slice(before).map(shown)).toEqual([["D"]]);
  });

  test("that no request could hold are left out before it is built, and leave memory", async () => {
    const r = rig([call("shoot"), "done"], {
      tools: [spyTool("shoot", { execute: () => Array(4).fill(image("A".repeat(9e6))) })],
    });
    await (await r.open()).prompt("go");
    const held = (messages) => messages.flatMap(({ content }) => content).filter(({ type }) => type === "image");
    expect(held(r.requests[1].messages)).toHaveLength(3);
    expect(held((await (await r.crash()).snapshot()).messages)).toHaveLength(3);
    expect(held(await storedMessages(r))).toHaveLength(4);
  });
});

describe("a reply to a prompt with nothing in it", () => {
  const thought = { content: [{ type: "thinking", text: "Hmm" }], stopReason: "stop" };

  test("is asked for again", async () => {
    const replies = ["", thought, "Hello"];
    expect((await (await rig(() => replies.shift()).open()).prompt("Hi")).text).toBe("Hello");
  });

  test("fails the run in the end, with the cause", async () => {
    expect((await (await rig(() => thought).open()).prompt("Hi")).error.message).toContain("only thinking");
  });
});

test("a prompt that a server would cut fails with the cure", async () => {
  const { model } = await served("openai-compatible", () => ({ text: "ok", usage: { input: 4096, output: 1 } }));
  const { error } = await (await rig([], { model }).open()).prompt(filler(120_000));
  expect(error.message).toContain("OLLAMA_CONTEXT_LENGTH");
});
