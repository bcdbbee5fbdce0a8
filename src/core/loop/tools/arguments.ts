import { err, type JsonObject, messageOf, ok, type Result } from "../../ports/index.js";
import { isObject } from "../../ports/is-object.js";
import type { StoredArguments } from "../../session/records.js";
import type { ReadyTool } from "../../setup/toolbox.js";
import { canonical, isSameJson, toJson } from "../../values/json.js";
import { readLeniently } from "../../values/lenient.js";

/** A call's arguments as they are shown and stored, and the value that the tool gets. */
export interface Arguments extends StoredArguments {
  value: unknown;
}

/** What gives these arguments when it is parsed. */
export const inputOf = ({ args, input }: StoredArguments): JsonObject => input ?? args;

/**
 * Parses arguments, and fills in their defaults for good: where the result parses to itself, it takes the place of
 * the input, so a default that is random or changes with a deploy cannot alter the call later.
 */
export async function parseArguments({ schema }: ReadyTool, given: JsonObject): Promise<Result<Arguments, string>> {
  const input = readLeniently(schema.json, given);
  const parsed = await schema.parse(input);
  if (!parsed.ok) return parsed;
  const { value } = parsed;
  try {
    const args = toJson(value);
    if (!isObject(args) || isSameJson(args, input)) return ok({ args: input, value });
    const again = await schema.parse(args);
    return ok(again.ok && isSameJson(toJson(again.value), args) ? { args, value } : { args, input, value });
  } catch (problem) {
    return err(messageOf(problem));
  }
}

/** What makes two calls of a tool the same. */
export async function repeatKeyOf({ tool }: ReadyTool, { args, value }: Arguments): Promise<string> {
  const key: unknown = tool.repeatKey ? await tool.repeatKey(value) : args;
  if (key === undefined) throw new Error("It gave no key.");
  return canonical(key);
}
