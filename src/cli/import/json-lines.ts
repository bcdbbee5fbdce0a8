import { isUtf8 } from "node:buffer";
import { isObject } from "../../core/ports/is-object.js";

const MAX_LINE_MIB = 256;
const NEWLINE = 0x0a;

/** A line that is not blank. `value` is absent if it is not a JSON object. */
export interface Line {
  number: number;
  value?: Record<string, unknown>;
}

/** Reads JSON Lines. Only a line feed ends a line: `readline` also breaks at U+2028, which JSON text may hold. */
export async function* jsonLines(input: AsyncIterable<Buffer>): AsyncGenerator<Line, void> {
  let number = 1;
  let parts: Buffer[] = [];
  let length = 0;
  for await (const chunk of input) {
    let from = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, from)) {
      const line = parse(Buffer.concat([...parts, chunk.subarray(from, end)]), number++);
      if (line) yield line;
      [parts, length, from] = [[], 0, end + 1];
    }
    parts.push(chunk.subarray(from));
    length += chunk.length - from;
    if (length > MAX_LINE_MIB * 2 ** 20) throw new Error(`Line ${number} is longer than ${MAX_LINE_MIB} MiB.`);
  }
  const last = parse(Buffer.concat(parts), number);
  if (last) yield last;
}

function parse(bytes: Buffer, number: number): Line | undefined {
  // A byte order mark counts as white space here.
  const text = bytes.toString().trim();
  if (!text) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {}
  if (!isObject(value)) return { number };
  if (!isUtf8(bytes)) throw new Error(`Line ${number} is not UTF-8. Save the file as UTF-8.`);
  return { number, value };
}
