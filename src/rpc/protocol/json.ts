import { inexactInteger } from "../../core/ports/index.js";

const MAX_DEPTH = 200;
const [QUOTE, BACKSLASH, OPEN, CLOSE] = [0x22, 0x5c, 0x7b, 0x7d];
const utf8 = new TextDecoder("utf-8", { fatal: true });

type Parsed =
  { value: unknown; text: string } | { flaw: { code: "invalid_json" | "message_too_deep"; message: string } };

/** Reads JSON from outside. What is wrong with it is said without quoting it, since it may hold a key. */
export function parseJson(bytes: Uint8Array): Parsed {
  // Checked on the bytes, since parsing millions of brackets would take seconds and gigabytes.
  if (isTooDeep(bytes)) {
    return {
      flaw: { code: "message_too_deep", message: `A message is nested over the limit of ${MAX_DEPTH} levels.` },
    };
  }
  try {
    const text = utf8.decode(bytes);
    return { value: JSON.parse(text), text };
  } catch (error) {
    const place = / at position \d+/.exec(String(error))?.[0] ?? "";
    const message = error instanceof SyntaxError ? `Invalid JSON${place}.` : "Invalid JSON: it is not UTF-8.";
    return { flaw: { code: "invalid_json", message } };
  }
}

/** Why some JSON text cannot be taken as it is, if it has an integer that parsing has rounded. */
export function numberProblem(text: string): string | undefined {
  const inexact = inexactInteger(text);
  return inexact && `The integer ${inexact} is too large to stay exact. Send it as a string.`;
}

function isTooDeep(bytes: Uint8Array): boolean {
  if (bytes.length <= MAX_DEPTH) return false;
  for (let at = 0, depth = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte === QUOTE) at = endOfString(bytes, at);
    // A square bracket differs from its curly one in one bit.
    else if ((byte | 0x20) === CLOSE) depth--;
    else if ((byte | 0x20) === OPEN && ++depth > MAX_DEPTH) return true;
  }
  return false;
}

/** Where the string that opens at `start` has its closing quote, which is one after an even number of backslashes. */
function endOfString(bytes: Uint8Array, start: number): number {
  for (let at = bytes.indexOf(QUOTE, start + 1); at >= 0; at = bytes.indexOf(QUOTE, at + 1)) {
    let backslashes = 0;
    while (bytes[at - backslashes - 1] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return bytes.length;
}
