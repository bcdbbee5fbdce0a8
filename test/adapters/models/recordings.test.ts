import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { frame } from "../../support/provider-server-replies.js";
import { hasPublicData, publicData } from "../../support/public-data.js";
import { served, text } from "./fixtures.js";

const PROVIDER_OF = {
  "anthropic-messages": "anthropic",
  "openai-responses": "openai",
  "openai-chat": "openai-compatible",
};

/** The response bodies in a recording. */
function bodies(file) {
  const provider = PROVIDER_OF[file.split("/")[0]];
  const content = readFileSync(publicData("streams", file), "utf8");
  if (file.endsWith(".sse")) return { provider, raws: [content] };
  const raws = content.split(/^(?=\{"type":"response.created")/m).map((part) => {
    const events = part
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    return [...events, ...(provider === "openai-compatible" ? ["[DONE]"] : [])]
      .map((it) => frame(provider, it))
      .join("");
  });
  return { provider, raws };
}

const call = (name, args) => ({ type: "toolCall", name, args });
const thinking = (words) => ({ type: "thinking", text: words });
const weather = call("weather", { location: "San Francisco" });
const like = (pattern) => expect.stringMatching(pattern);
const reply = (stopReason, [input, output, cacheRead = 0], ...content) => ({
  value: { stopReason, usage: { input, output, cacheRead }, content },
});

const EXPECTED = {
  "anthropic-messages/duplicate-message-start.chunks.txt": reply("stop", [17, 227], text("Hello, World!")),
  "anthropic-messages/max-tokens-mid-tool-json.sse": reply("length", [450, 124], text(like(/^I'll create .* now\.$/)), {
    ...call("make_file", {}),
    argsError: like(/not valid JSON/),
  }),
  "anthropic-messages/parallel-tool-calls.sse": reply(
    "stop",
    [542, 62],
    ...Array(2).fill(call("pelican_name_generator", {})),
  ),
  "anthropic-messages/refusal-no-content.chunks.txt": reply("refusal", [18, 5]),
  "anthropic-messages/spliced-message-start.chunks.txt": reply(
    "stop",
    [17, 65],
    { ...thinking("Let me call the tool."), providerData: { signature: "sig-second" } },
    call("test-tool", { value: "Sparkle Day" }),
  ),
  "anthropic-messages/text.chunks.txt": reply("stop", [12, 30], text(like(/^Hello! .{85,} with\?$/))),
  "anthropic-messages/thinking-signature.chunks.txt": reply(
    "stop",
    [69, 53],
    { ...thinking(like(/^The previous.*= 185$/s)), providerData: { signature: like(/^EvQBCkYICxgC/) } },
    text("925 ÷ 5 = 185"),
  ),
  "anthropic-messages/tool-call.sse": reply(
    "stop",
    [377, 65],
    text(like(/in Paris for you\.$/)),
    call("get_weather", { location: "Paris" }),
  ),
  "anthropic-messages/tool-no-args.chunks.txt": reply(
    "stop",
    [565, 48],
    text(like(/issue list/)),
    call("updateIssueList", {}),
  ),
  "anthropic-messages/usage-revised-in-delta.chunks.txt": reply("stop", [61, 2], text("pong")),
  "openai-chat/azure-empty-first-chunk.chunks.txt": reply("stop", [15, 78], text("Capital of Denmark.")),
  "openai-chat/deepseek-reasoning-tool-call.chunks.txt": reply(
    "stop",
    [19, 83, 320],
    { ...thinking(like(/^The user is asking for/)), providerData: { field: "reasoning_content" } },
    weather,
  ),
  "openai-chat/groq-error-event-mid-stream.sse": {
    error: { kind: "transient", message: like(/Tool call validation failed/) },
  },
  "openai-chat/groq-tool-no-args.chunks.txt": reply("stop", [210, 15], call("weather", {})),
  "openai-chat/mistral-reasoning-content-array.chunks.txt": reply(
    "stop",
    [10, 46],
    thinking(like(/^The user is asking for 2.*=4\.$/)),
    text("2 + 2 = 4"),
  ),
  "openai-chat/mistral-tool-call-no-index.chunks.txt": reply("stop", [124, 22], {
    ...weather,
    providerCallId: "gSIMJiOkT",
  }),
  "openai-chat/openai-length.sse": reply("length", [79, 1], text('{"')),
  "openai-chat/openai-parallel-tool-calls.sse": reply(
    "stop",
    [149, 60],
    call("GetWeatherArgs", { city: "Edinburgh", country: "GB", units: "c" }),
    call("get_stock_price", { ticker: "AAPL", exchange: "NASDAQ" }),
  ),
  "openai-chat/openai-refusal.sse": reply("refusal", [79, 11], text(like(/^I'm sorry.*request\.$/))),
  "openai-chat/openai-text.sse": reply("stop", [14, 30], text(like(/^I'm unable.*weather app\.$/))),
  "openai-chat/openai-tool-call.sse": reply("stop", [44, 16], call("get_weather", { city: "New York City" })),
  "openai-chat/openrouter-error-mid-stream.sse": {
    error: { kind: "fatal", message: like(/Token limit reached/), usage: { input: 43, output: 10, cost: 0 } },
  },
  "openai-chat/xai-reasoning-tool-call.chunks.txt": reply(
    "stop",
    [1, 222, 290],
    thinking("First, the user is"),
    weather,
  ),
  "openai-responses/error-mid-stream.chunks.txt": {
    error: { kind: "fatal", message: like(/exceeded your current quota/) },
  },
  "openai-responses/reasoning-encrypted-tool-calls.chunks.txt": [
    reply(
      "stop",
      [134, 28],
      { ...thinking(like(/^\*\*Calculating/)), providerData: { encrypted_content: like(/^gAAAA/) } },
      call("calculator", { a: 12, b: 7, op: "add" }),
    ),
    reply("stop", [221, 26], call("calculator", { a: 19, b: 3, op: "multiply" })),
    reply("stop", [260, 26], call("calculator", { a: 57, b: 10, op: "multiply" })),
    reply("stop", [299, 12], text("The final result is **570**.")),
  ],
};

describe.skipIf(!hasPublicData)("streams recorded from real providers", () => {
  test.each(Object.entries(EXPECTED))("%s", async (file, expected) => {
    const { provider, raws } = bodies(file);
    const { generate } = await served(
      provider,
      raws.map((raw) => ({ raw })),
    );
    const results = [];
    for (const _ of raws) results.push(await generate());
    expect(results).toMatchObject([expected].flat());
  });

  test("none is left out", () => {
    const files = Object.keys(PROVIDER_OF).flatMap((dir) =>
      readdirSync(publicData("streams", dir)).map((name) => `${dir}/${name}`),
    );
    expect(Object.keys(EXPECTED).sort()).toEqual(files.sort());
  });
});
