import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Schema } from "../entry/index.js";
import { explain, UsageError } from "./errors.js";

/** The prompt from a command's arguments or, with none or `-`, from stdin. Empty if there is neither. */
export async function readPrompt(words: readonly string[]): Promise<string> {
  const fromStdin = words.length === 0 ? !process.stdin.isTTY : words.join() === "-";
  return fromStdin ? (await text(process.stdin)).trim() : words.join(" ");
}

/** The JSON Schema in the file that `--output-schema` names. */
export async function readSchema(file: string | undefined): Promise<Schema | undefined> {
  if (file === undefined) return undefined;
  try {
    const schema: unknown = JSON.parse(new TextDecoder().decode(await readFile(file)));
    if (typeof schema !== "object" || !schema || Array.isArray(schema)) throw new Error("it is not a JSON object");
    return schema as Schema;
  } catch (error) {
    throw new UsageError(`The output schema ${file} cannot be read as JSON in UTF-8: ${explain(error)}`);
  }
}
