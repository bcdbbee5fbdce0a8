// Servers that refuse by rules of their own, in words that match none of our patterns.
import { textOf } from "belay-harness";
import { describe, expect, test } from "vitest";
import { image, PDF, PNG, served, text } from "../adapters/models/fixtures.js";
import { agentOn, concessions, filler, imagesIn, POISON, storedMessages, wire } from "../support/refusing-agent.js";
import { call, calls, lines, rig, spyTool } from "../support/rig.js";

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

  test("is looked for with requests in which every call has its result, or a true note of it", async () => {
    const r = rig(({ messages, probe }) => {
      if (lines(messages).join().includes(POISON)) return { failure: { kind: "refused", message: "No." } };
      return messages.length === 1 && !probe ? calls(["get"], ["get"], ["get"]) : "done";
    });
    const get = spyTool("get", { execute: (_args, _ctx, count) => [POISON, "fine", undefined][count - 1] });
    await (await r.open({ tools: [get] })).prompt("go");
    const probed = r.requests.filter(({ probe }) => probe).flatMap(({ messages }) => lines(messages));
    expect(probed).toContainEqual(expect.stringMatching(/^result: .*left out.*The call succeeded/));
    expect(probed).not.toContainEqual(expect.stringMatching(/^error/));
  });

  test("is never said to have been in a reply that was empty, and so was not sent", async () => {
    const r = rig(({ messages }) => {
      if (lines(messages).join().includes(POISON)) return { failure: { kind: "refused", message: "No." } };
      if (messages.at(-1).role === "toolResult") return { content: [text("")] };
      return lines(messages).join() === "user: go" ? call("get") : "done";
    });
    const harness = await r.open({ tools: [spyTool("get")] });
    await harness.prompt("go");
    // Too many to be found one by one, so all that is new is left out.
    for (let count = 0; count < 4; count++) await harness.nextRun(POISON);
    expect((await harness.prompt("Hello")).text).toBe("done");
    expect(lines(r.requests.at(-1).messages)).not.toContainEqual(expect.stringMatching(/^assistant: .*left out/));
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

  test("with an error that has no status is found too, but an overload is waited out", async () => {
    const outcomeOf = async (message) => {
      const refusal = { raw: `data: ${JSON.stringify({ error: { message } })}\n\n` };
      return (await agentOn("openai-compatible", poisoned, { outputs: [POISON], refusal })).ask("go", 1);
    };
    expect((await outcomeOf("Stopped by the guard")).text).toBe("done");
    expect((await outcomeOf("Overloaded")).reason).toBe("outage");
  });

  test("with empty replies is found once the retries are used up", async () => {
    const harness = await rig(({ messages }) => (lines(messages).join().includes(POISON) ? "" : "ok")).open();
    expect((await harness.prompt(POISON)).error.message).toContain("was empty");
    expect((await harness.prompt("Hello")).text).toBe("ok");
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
    await (await r.open()).prompt([..."ABCD"].map((letter) => image(letter.repeat(4))));
    const before = r.requests.length;
    await (await r.crash()).prompt("and?");
    expect(r.requests.slice(before).map(shown)).toEqual([["DDDD"]]);
  });

  test.each([
    ["number", (shown) => shown.length > 2],
    ["length", (shown) => shown.join("").length > 8],
  ])("over a limit on their %s are searched for once, through restarts", async (_name, isOver) => {
    const shown = ({ messages }) => messages.flatMap(({ content }) => content.flatMap(({ data }) => data ?? []));
    const r = rig((request) => (isOver(shown(request)) ? { failure: { kind: "refused", message: "No." } } : "ok"));
    await r.open();
    for (const letter of "ABC") await r.harness.prompt([image(letter.repeat(4))]);
    const before = r.requests.length;
    for (const letter of "DEF") await (await r.crash()).prompt([image(letter.repeat(4))]);
    expect(r.requests.length - before).toBe(3);
    expect(shown(r.requests.at(-1)).at(-1)).toBe("FFFF");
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
