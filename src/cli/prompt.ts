import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ASK_USER } from "../agent/ask-user.js";
import type { Schema } from "../core/ports/index.js";
import { isObject } from "../core/ports/is-object.js";
import { explain, UsageError } from "./errors.js";
import { parseJson } from "./options.js";
import { note } from "./terminal.js";

/** A slow command in a pipe looks like a parent that left stdin open, so input gets this long to begin. */
const STDIN_WAIT_SECONDS = 5;

/** What a command was given to say. */
export interface Prompt {
  text: string;
  /** The arguments, with what stdin held as one of them. */
  parts: string[];
  /** What stdin will hold, if it was still silent when the command went on. */
  late?: Promise<string>;
}

/**
 * The prompt in a command's arguments and stdin, which goes in place of a `-`, or else last. Stdin is waited for without
 * limit where it must hold the prompt: for a `-`, and for a command that has no arguments and is not `optional`.
 */
export async function readPrompt(words: readonly string[], { optional = false } = {}): Promise<Prompt> {
  const place = words.includes("-") ? words.indexOf("-") : words.length;
  const [before, after] = [words.slice(0, place), words.slice(place + 1)];
  const around = (piped: string) => ({
    text: [before.join(" "), piped, after.join(" ")].filter(Boolean).join("\n\n"),
    parts: [...before, ...(piped ? [piped] : []), ...after],
  });
  const asked = place < words.length;
  if (process.stdin.isTTY && !asked) return around("");

  const begun = once(process.stdin, "readable").then(() => true);
  const piped = text(process.stdin).then((all) => all.trimEnd());
  const silence = sleep(STDIN_WAIT_SECONDS * 1000, false, { ref: false });
  if ((await Promise.race([begun, piped.then(() => true), silence])) || asked) return around(await piped);
  if (words.length === 0 && !optional) {
    note("Waiting for the prompt on stdin.", "dim");
    return around(await piped);
  }
  const advice = "To wait for it, add the argument -. To skip it, add </dev/null.";
  note(`Going on without stdin, which was silent for ${STDIN_WAIT_SECONDS} seconds. ${advice}`, "yellow");
  return { ...around(""), late: piped };
}

/** A value that was typed: JSON if it begins as JSON does, and otherwise text. */
export function typedValue(text: string | undefined, what: string): unknown {
  const isJson = text !== undefined && /^\s*(?:[[{"]|(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?)\s*$)/.test(text);
  return isJson ? parseJson(text, what) : text;
}

/** An answer to a question is always text. */
export function signalValue(name: string, text: string | undefined): unknown {
  return name === ASK_USER ? text : typedValue(text, "The signal's value");
}

/** The JSON Schema in the file that `--output-schema` names. */
export async function readSchema(file: string | undefined): Promise<Schema | undefined> {
  if (file === undefined) return undefined;
  try {
    const schema: unknown = JSON.parse(new TextDecoder().decode(await readFile(file)));
    if (!isObject(schema)) throw new Error("it is not a JSON object");
    return schema as Schema;
  } catch (error) {
    throw new UsageError(`The output schema ${file} cannot be read as JSON in UTF-8: ${explain(error)}`);
  }
}
