import { estimateMessage } from "../compaction/estimate.js";
import { type Models, nameOf } from "../models.js";
import { AgentHarnessError, type Model, type UserMessage } from "../ports/index.js";

/** Stands in for a window that is not known. */
const LARGEST_WINDOW = 2_000_000;
/** Input this short is let in without looking the window up. */
const SHORT_INPUT = 500;

/** Refuses input that alone is larger than the model's window. Once stored, it would burden every later run. */
export async function assertFits(models: Models, model: Model | undefined, messages: readonly UserMessage[]) {
  const tokens = messages.reduce((sum, message) => sum + estimateMessage(message), 0);
  if (tokens <= SHORT_INPUT) return;
  const known = model && (await models.describe(model)).contextWindow;
  if (tokens <= (known ?? LARGEST_WINDOW)) return;
  const limit =
    model && known ? `the ${known}-token window of ${nameOf(model)}` : `the limit of ${LARGEST_WINDOW} tokens`;
  const advice = "Nothing was stored. Send less, or let a tool read it in parts.";
  throw new AgentHarnessError(
    "context_overflow",
    `The input, of about ${tokens} tokens, does not fit ${limit}. ${advice}`,
  );
}
