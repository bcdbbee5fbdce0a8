import { setTimeout as sleep } from "node:timers/promises";
import { type JsonObject, type Message, type Model, type ModelRequest, textOf } from "../../core/ports/index.js";
import { type ScriptedReply, scriptedModel } from "../../testing/scripted-model.js";

// The web demo's model. It picks a story by a word in the last prompt, and tells it a reply at a time.

const WORD_MS = 22;

/** What a story may know: the order that was named, and how the last call ended. */
interface Scene {
  order: string;
  result: string;
  hasFailed: boolean;
}

type Story = (scene: Scene) => ScriptedReply[];

const use = (text: string, name: string, args: JsonObject) => ({ text, toolCalls: [{ name, args }] });

const refund: Story = ({ order, result, hasFailed }) => [
  use("I’m sorry about that. Let me look at your order.", "look_up_order", { order }),
  use("", "check_policy", { task: "May we refund a kettle that arrived damaged 9 days ago?" }),
  use(
    "Damage on arrival is covered for **30 days**, so you get a full refund. A colleague has to sign it off.",
    "issue_refund",
    {
      order,
      cents: 8900,
      reason: "Arrived damaged (terms, 4.2)",
    },
  ),
  hasFailed
    ? "My colleague did not approve the refund, so none was made. I can send a **replacement** instead."
    : `Your refund of **$${(Number(/(\d+)\}$/.exec(result)?.[1] ?? 8900) / 100).toFixed(2)}** is on its way, and should reach your card within five days.`,
];

const replacement: Story = ({ order, hasFailed }) => [
  use("I’ll send another one today.", "ship_replacement", { order, speed: "express" }),
  hasFailed
    ? "The warehouse did not confirm it, so I can’t tell whether it was sent. I won’t risk sending two: a colleague will check."
    : "It is on its way.",
];

const address: Story = ({ order, result }) => [
  use("I can change that until it ships.", "ask_user", { question: `Where should order ${order} go instead?` }),
  `Done. Order ${order} now goes to:\n\n> ${result}`,
];

const status: Story = ({ order }) => [
  use("", "look_up_order", { order }),
  `Here is order **${order}**:

| Item | Total | Delivered |
| --- | ---: | --- |
| Gooseneck kettle, 1 litre | $89.00 | 9 days ago |

If anything is wrong with it, you can:

1. **Return it** within 30 days, with a free label.
2. Ask for a **replacement**, sent express.

Quote \`ORDER-${order}\` if you write to us.`,
];

const STORIES: [RegExp, Story][] = [
  [
    /^May we/,
    () => [
      use("", "search_policy", { query: "damaged on arrival" }),
      "Yes. Section 4.2 gives a full refund for 30 days.",
    ],
  ],
  [/^\[The (result|error) of background/, () => ["Your return is closed. Thank you for your patience."]],
  [/refund|broken|damaged/i, refund],
  [/replace|never arrived/i, replacement],
  [/address/i, address],
  [
    /return/i,
    ({ order }) => [
      use("", "return_parcel", { order }),
      "Your label is on its way. I’ll refund you when the parcel is back.",
    ],
  ],
  [
    /remind|follow up/i,
    () => [use("I’ll come back to you in three days.", "wait_days", { days: 3 }), "How is the kettle?"],
  ],
  [
    /track|courier/i,
    ({ order }) => [use("I’ll follow the courier.", "track_courier", { order, stops: 900 }), "It has arrived."],
  ],
  [
    /invoice/i,
    () => [
      { failure: { kind: "fatal", message: "The scripted provider refused this request, to show a failed run." } },
    ],
  ],
  [
    /opening hours/i,
    () => [{ failure: { kind: "transient", message: "The scripted provider is overloaded.", retryAfterMs: 600_000 } }],
  ],
  [/order|where|status/i, status],
];

const help: Story = () => [
  `I’m a **scripted** agent, so I know only a few things. Try:

- “Order 1042 arrived broken”, which needs an *approval*
- “Change my address”, which asks a *question*
- “Send a replacement”, which ends as an *uncertain call*
- “Return order 1042”, which waits in the *background*
- “Track my courier”, which runs until you *stop* it`,
];

function nextReply({ step, messages }: ModelRequest): ScriptedReply {
  if (step !== "assistant") return "The customer asked about an order, and was told its state and their options.";
  const start = messages.findLastIndex(({ role }) => role === "user");
  const [prompt, last] = [textOf((messages[start] as Message).content), messages.at(-1) as Message];
  const story = STORIES.find(([words]) => words.test(prompt))?.[1] ?? help;
  const scene = {
    order: /\d{3,}/.exec(prompt)?.[0] ?? "1042",
    result: textOf(last.content),
    hasFailed: "isError" in last && last.isError,
  };
  const replies = story(scene);
  return replies[messages.slice(start).filter(({ role }) => role === "assistant").length] ?? "Is there anything else?";
}

/** The reply with what a real model of middling price might have used. */
function priced(request: ModelRequest): ScriptedReply {
  const reply = nextReply(request);
  const input = 900 + Math.round(JSON.stringify(request.messages).length / 4);
  const output = Math.round(JSON.stringify(reply).length / 4);
  const usage = { input, output, cost: (3 * input + 15 * output) / 1e6 };
  return typeof reply === "string" ? { text: reply, usage } : "failure" in reply ? reply : { ...reply, usage };
}

const script = scriptedModel(priced, { id: "scripted" });

/** It writes a word at a time, as a real model would. */
export const SUPPORT_MODEL: Model = {
  ...script,
  async generate(request, ctx) {
    let text = "";
    const reply = await script.generate(request, {
      signal: ctx.signal,
      update: (piece) => (text += piece?.delta ?? ""),
    });
    await sleep(10 * WORD_MS);
    for (const delta of text.match(/\s*\S+/g) ?? []) {
      if (ctx.signal.aborted) break;
      ctx.update({ type: "text_delta", delta });
      await sleep(WORD_MS);
    }
    return reply;
  },
};
