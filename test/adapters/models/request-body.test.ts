import { once } from "node:events";
import { createServer } from "node:http";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { getModel } from "../../../src/adapters/models/get-model.js";
import { assistant, call, context, image, PROVIDERS, request, result, served, user } from "./fixtures.js";

/** A model whose requests are only recorded. */
function recording(provider) {
  const bodies = [];
  const fetch = async (_url, { body }) => bodies.push(body) && new Response("", { status: 401 });
  const model = getModel(provider, "m", { baseURL: "http://localhost/v1", apiKey: "key", fetch, contextWindow: 9999 });
  const bodyOf = (more) => model.generate(request(more), context()).then(() => bodies.pop());
  return { model, bodyOf };
}

test.each(PROVIDERS)("%s gets the same bytes however the conversation came to be", async (provider) => {
  const { model, bodyOf } = recording(provider);
  const moves = {
    ask: (messages, n) => [...messages, user(`é😀 ${n}`, image())],
    reply: (messages, n) => [...messages, assistant(model, `reply ${n}`)],
    work: (messages, n) => [
      ...messages,
      assistant(model, call(`c${n}`)),
      result(`c${n}`, "r"),
      assistant(model, "so"),
      user("on"),
    ],
    goBack: (messages) =>
      messages.slice(
        0,
        Math.max(
          1,
          messages.findLastIndex(({ role }) => role === "user"),
        ),
      ),
    edit: (messages, n) =>
      messages.with(
        messages.findLastIndex(({ role }, at) => role === "user" && at <= 5),
        user(`${n}`),
      ),
  };
  const step = fc.tuple(fc.constantFrom(...Object.values(moves), moves.work), fc.constantFrom("A", "A", "A", "B"));
  const property = fc.asyncProperty(fc.array(step, { minLength: 8 }), async (steps) => {
    let messages = [user("Go")];
    for (const [n, [move, systemPrompt]] of steps.entries()) {
      messages = move(messages, n);
      const extended = await bodyOf({ messages, systemPrompt });
      expect(extended).toBe(await bodyOf({ messages: structuredClone(messages), systemPrompt }));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 8 });
});

test.each([
  ["converted", { callId: undefined }],
  ["encoded", { args: { count: 1n } }],
])("a message that cannot be %s fails the next request too, and is not left out of it", async (_, flaw) => {
  const { model, bodyOf } = recording("openai");
  const later = ["1", "2", "3"].flatMap((words) => [user(words), assistant(model, words)]);
  const messages = [user("Go"), assistant(model, call("a", flaw)), ...later];
  const send = () => bodyOf({ messages }).catch(() => undefined);
  await send();
  expect(await send()).toBeUndefined();
});

test.each(PROVIDERS)("%s does not read a message again that it has sent", async (provider) => {
  const { model, bodyOf } = recording(provider);
  let reads = 0;
  const messages = [new Proxy(user("Go"), { get: (target, key) => ++reads && target[key] })];
  await bodyOf({ messages });
  const before = reads;
  await bodyOf({ messages: [...messages, assistant(model, "Yes"), user("More")] });
  expect(reads).toBe(before);
});

test.each(PROVIDERS)("%s gets a large body whole, with its length, even through a redirect", async (provider) => {
  const { server, reply, sent } = await served(provider, () => "ok");
  const messages = [user("é".repeat(50_000))];
  await reply({ messages });
  expect(sent().messages[0].text).toBe("é".repeat(50_000));
  expect(sent().headers["transfer-encoding"]).toBeUndefined();

  const moved = createServer(({ url }, response) =>
    response.writeHead(307, { location: new URL(url, server.baseURL).href }).end(),
  );
  await once(moved.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void moved.close().closeAllConnections());
  const options = {
    baseURL: `http://127.0.0.1:${moved.address().port}/v1`,
    apiKey: "key",
    headers: { "x-api-key": server.apiKey },
  };
  expect((await getModel(provider, "m", options).generate(request({ messages }), context())).ok).toBe(true);
});
