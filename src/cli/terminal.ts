import picocolors from "picocolors";
import { stdout } from "./stdout.js";

/** Controls other than tab and line feed, and the marks that reorder text. */
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text on which a terminal cannot act: its control characters are spelt out. */
export function safe(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, escaped);
}

/** Safe text on one line, cut to a width. By default it fits the terminal, with room for a marker. */
export function oneLine(text: string, width = Math.max(20, (process.stderr.columns || 120) - 4)): string {
  const line = safe(
    text
      .trim()
      .slice(0, width * 10)
      .replace(/\s+/g, " "),
  );
  return line.length > width ? `${line.slice(0, width - 1).toWellFormed()}…` : line;
}

/** Colours for a stream, which do nothing unless it is a terminal that wants them. */
export function coloursOf(stream: NodeJS.WriteStream) {
  return picocolors.createColors(stream.isTTY === true && stream.hasColors());
}

/** Writes a line to stdout, as it is. Pass what a model, a tool or a file said through {@link safe}. */
export function print(line: string): void {
  stdout.write(`${line}\n`);
}

/** A value as one line of JSON, in which no character is a control or a line break. */
export function jsonLine(value: unknown): string {
  return JSON.stringify(value)
    .replace(UNSAFE, escaped)
    .replace(/[\u2028\u2029]/g, escaped);
}

/** Writes a value to stdout as a {@link jsonLine}. */
export function printJson(value: unknown): void {
  print(jsonLine(value));
}

/** Writes safe text to stderr. */
export function note(text: string, style?: "dim" | "bold" | "yellow" | "red"): void {
  process.stderr.write(`${style ? coloursOf(process.stderr)[style](safe(text)) : safe(text)}\n`);
}
