import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Schema } from "../entry/index.js";
import { explain, UsageError } from "./errors.js";

/** The prompt in a command's arguments, where `-` stands for stdin. With no arguments it is stdin, unless a terminal. */
export async function readPrompt(words: readonly string[]): Promise<string> {
  const parts = words.length === 0 && !process.stdin.isTTY ? ["-"] : words;
  const place = parts.indexOf("-");
  if (place < 0) return parts.join(" ");
  const piped = (await text(process.stdin)).trimEnd();
  return [parts.slice(0, place).join(" "), piped, parts.slice(place + 1).join(" ")].filter(Boolean).join("\n\n");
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
