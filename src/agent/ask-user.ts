import { checkFields } from "../core/ports/check.js";
import { defineTool, type Tool } from "../core/ports/index.js";
import { isObject } from "../core/ports/is-object.js";
import type { WaitingCall } from "../core/session/records.js";

/** The name of the tool, and of the signal that answers it. */
export const ASK_USER = "ask_user";

/** When a model is to ask, and how long it waits. */
export interface AskUserOptions {
  description?: string;
  /** After this long the model is told that no answer came. Default: no limit. */
  timeoutMs?: number;
}

const DESCRIPTION = "Ask the user one question, and wait for the answer. Use it only when you cannot go on without it.";

/**
 * A tool with which the model asks the user a question. The run suspends, with `{ question }` as the `data` of its
 * `waiting` call, until `lane.signal("ask_user", text, { callId })`.
 */
export function askUser(options: AskUserOptions = {}): Tool {
  const { description = DESCRIPTION, timeoutMs } = checkFields("askUser", options, ["description", "timeoutMs"]);
  return defineTool<{ question: string }>({
    name: ASK_USER,
    description,
    parameters: { type: "object", properties: { question: { type: "string" } }, required: ["question"] },
    readOnly: true,
    async execute({ question }, ctx) {
      const answer = await ctx.waitFor(ASK_USER, {
        schema: { type: "string" },
        timeoutMs,
        data: { question },
        early: false,
      });
      return answer ?? "The user did not answer in time.";
    },
  });
}

/** The question that a waiting call asks the user, if it asks one. */
export function questionOf({ name, data }: Pick<WaitingCall, "name" | "data">): string | undefined {
  return name === ASK_USER && isObject(data) && typeof data.question === "string" ? data.question : undefined;
}
