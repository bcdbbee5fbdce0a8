import { setTimeout as sleep } from "node:timers/promises";
import { modelFromEnvironment, textOf } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";

export const GREETING =
  "I am a scripted stand-in for a model, because this server has no ANTHROPIC_API_KEY or OPENAI_API_KEY. " +
  "You can ask me to refund an order, such as 1042, and a supervisor will be asked to approve it. " +
  "While I am writing, try to reload this page, to open it in a second tab, or to kill the server and start it again.";

function decide(last) {
  const said = textOf(last.content);
  const call = (name, args) => ({ toolCalls: [{ name, args }] });
  if (last.resultOf) return { text: `There is news of your refund. ${textOf(last.content.slice(1))}` };
  if (last.isError) return { text: said };
  if (last.toolName === "look_up_order") return call("refund", { order: JSON.parse(said).order });
  if (last.toolName === "refund") return { text: "I have asked a supervisor, and will tell you here what they say." };
  const order = /\d{4}/.exec(said)?.[0];
  if (order) return call("look_up_order", { order });
  return /refund/i.test(said) ? call("ask_user", { question: "What is the order's number?" }) : { text: GREETING };
}

const scripted = scriptedModel(async ({ messages }, { update, signal }) => {
  const reply = decide(messages.at(-1));
  for (const delta of reply.text?.match(/\S+\s*/g) ?? []) {
    update({ type: "text_delta", delta });
    await sleep(50, undefined, { signal });
  }
  return reply;
});

export const model = process.env.ANTHROPIC_API_KEY || process.env.OPENAI_API_KEY ? modelFromEnvironment() : scripted;
