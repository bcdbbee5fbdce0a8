import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { assembler as messages } from "../../../src/adapters/models/anthropic/reply.js";
import { finishContent } from "../../../src/adapters/models/draft.js";
import { readEvents } from "../../../src/adapters/models/event-stream.js";
import { assembler as responses } from "../../../src/adapters/models/openai/reply.js";
import { assembler as chat } from "../../../src/adapters/models/openai-compatible/reply.js";
import { eventsOf, frame } from "../../support/provider-server-replies.js";
import { context, PROVIDERS, served, text } from "./fixtures.js";

const ASSEMBLERS = { anthropic: messages, openai: responses, "openai-compatible": chat };
const RUNS = { seed: 1, numRuns: 100 };

/** Assembles a body that arrives in pieces of the given size. Undefined if it is no complete reply. */
async function assemble(provider, bytes, size) {
  const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );
  const draft = { content: [] };
  const ctx = context();
  const read = readEvents(new Response(ReadableStream.from(pieces)), ctx.update, ASSEMBLERS[provider](draft, ctx));
  const whole = await read.then(
    () => draft.stopReason,
    () => false,
  );
  return whole ? finishContent(draft, new Map()) : undefined;
}

const words = fc.string({ unit: fc.constantFrom(...'a \n\r"\\{}é😀\u2028', "data: ", "[DONE]"), minLength: 1 });
const toolCalls = fc.array(
  fc.record({
    name: fc.constantFrom("a", "b"),
    args: fc.dictionary(fc.constantFrom("x", "y"), words, { noNullPrototype: true }),
  }),
  { maxLength: 3 },
);
const replies = fc.record({ thinking: words, text: fc.array(words, { minLength: 1, maxLength: 4 }), toolCalls });
const expected = (reply) => [{ text: reply.thinking }, text(reply.text.join("")), ...reply.toolCalls];

describe.each(PROVIDERS)("%s", (provider) => {
  const framesOf = (reply) => eventsOf({ provider, messages: [], body: {} }, reply).map((it) => frame(provider, it));

  test("gives the same reply however its bytes are split and its lines end", async () => {
    const framing = fc.tuple(
      fc.constantFrom("", "\ufeff"),
      fc.constantFrom("", ": ping\n\n"),
      fc.constantFrom("\n", "\r\n"),
    );
    const property = fc.asyncProperty(
      replies,
      framing,
      fc.integer({ min: 7, max: 300 }),
      async (reply, [start, between, end], size) => {
        const body = (start + framesOf(reply).join(between)).replaceAll("\n", end);
        expect(await assemble(provider, Buffer.from(body), size)).toMatchObject(expected(reply));
      },
    );
    await fc.assert(property, RUNS);
  });

  test("cut at any byte, gives the whole reply or none", async () => {
    const property = fc.asyncProperty(replies, fc.nat(), async (reply, cut) => {
      const bytes = Buffer.from(framesOf(reply).join(""));
      const content = await assemble(provider, bytes.subarray(0, -1 - (cut % bytes.length)), 500);
      expect(content ?? expected(reply)).toMatchObject(expected(reply));
    });
    await fc.assert(property, RUNS);
  });
});

test("a compatible server's calls are understood whichever fields its deltas lack or repeat", async () => {
  const habits = fc.record({
    index: fc.constantFrom("counted", "zero", "absent"),
    id: fc.constantFrom("first", "every", "absent", "shared"),
    name: fc.constantFrom("first", "every"),
    args: fc.constantFrom("pieces", "whole", "object"),
  });
  const property = fc.asyncProperty(toolCalls, habits, async (calls, habit) => {
    const deltas = calls.flatMap(({ name, args }, at) => {
      const json = JSON.stringify(args);
      const pieces = {
        pieces: [json.slice(0, 1), json.slice(1, 7), json.slice(7)].filter(Boolean),
        whole: [json],
        object: [args],
      };
      return pieces[habit.args].map((piece, nth) => ({
        index: { counted: at, zero: 0 }[habit.index],
        id: { first: nth ? "" : `id${at}`, every: `id${at}`, shared: "id" }[habit.id],
        function: { name: nth && habit.name === "first" ? null : name, arguments: piece },
      }));
    });
    const choices = [...deltas.map((delta) => ({ delta: { tool_calls: [delta] } })), { finish_reason: "stop" }];
    const body = choices.map((choice) => frame("openai-compatible", { choices: [choice] })).join("");
    const content = await assemble("openai-compatible", Buffer.from(body), 1000);
    expect(content.map(({ name, args, argsError }) => ({ name, args, argsError }))).toEqual(calls);
  });
  await fc.assert(property, { ...RUNS, numRuns: 300 });
});

test.each(["linger", "drop"])("a finished chat reply stands when no end marker follows (%s)", async (fault) => {
  const raw = frame("openai-compatible", { choices: [{ delta: { content: "Whole" }, finish_reason: "stop" }] });
  const { reply } = await served("openai-compatible", [{ raw, fault }]);
  expect(await reply()).toEqual({ content: [text("Whole")], stopReason: "stop" });
});
