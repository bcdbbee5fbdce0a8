/** The most that is read from a file in one call when only part of it may be needed. */
export const CHUNK_BYTES = 2 ** 20;
/** The byte that ends a line. */
export const NEWLINE = 10;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** Text as UTF-8. */
export function encode(text: string): Uint8Array {
  return encoder.encode(text);
}

/** UTF-8 as text, without a leading BOM. */
export function decode(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** One character for each byte, so that string methods work on any encoding and lose nothing. */
export function toByteString(bytes: Uint8Array): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 8192));
  }
  return text;
}

/** The reverse of {@link toByteString}. */
export function fromByteString(text: string): Uint8Array {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** Git's test, on the start of a file: text has no NUL in its first 8,000 bytes. */
export function isBinary(start: Uint8Array): boolean {
  return start.subarray(0, 8000).includes(0);
}
