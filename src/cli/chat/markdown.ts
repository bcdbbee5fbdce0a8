import MarkdownIt from "markdown-it";
import wrapAnsi from "wrap-ansi";
import { coloursOf, safe } from "../terminal.js";

const { bold, cyan, dim, italic, strikethrough, isColorSupported } = coloursOf(process.stdout);
const parser = new MarkdownIt();
const STYLES: Record<string, (text: string) => string> = { strong: bold, em: italic, s: strikethrough };

/** Breaks a line at words. Its later lines are indented as far as `prefix` is long. */
function wrapped(text: string, prefix = "", indent = " ".repeat(prefix.length)): string {
  const width = Math.max(20, (process.stdout.columns || 80) - 1 - indent.length);
  return prefix + wrapAnsi(text, width, { hard: true }).replaceAll("\n", `\n${indent}`);
}

/** Draws Markdown for a terminal a line at a time, so that a reply can be shown while it is written. */
export class MarkdownLines {
  /** The marks that opened the block of code that it is in. */
  #fence: string | undefined;

  /** A line, safe to print. One that is not `whole` yet changes nothing for those after it. */
  draw(raw: string, whole = true): string {
    const line = safe(raw.replace(/\r$/, ""));
    const [, marks = "", after = ""] = /^\s*(`{3,}|~{3,})([^`]*)$/.exec(line) ?? [];
    if (marks && (this.#fence === undefined || (marks.startsWith(this.#fence) && !after.trim()))) {
      if (whole) this.#fence = this.#fence === undefined ? marks : undefined;
      return dim(line);
    }
    // Code and tables keep their columns, and can be copied.
    if (this.#fence !== undefined) return cyan(line);
    if (/^\s*\|/.test(line)) return line;
    if (/^ {0,3}([-*_])( *\1){2,} *$/.test(line)) return dim("┄".repeat(20));
    const heading = /^#{1,6}\s+(.*)/.exec(line)?.[1];
    if (heading !== undefined) return wrapped(bold(inline(heading)));
    const [, indent = "", marker = "", text = ""] = /^(\s*)((?:[-*+>]|\d{1,9}[.)])\s+)?(.*)$/s.exec(line) ?? [];
    if (marker.startsWith(">")) return wrapped(inline(text), `${indent}│ `, `${indent}│ `);
    return wrapped(inline(text), indent + marker.replace(/[-*+]/, "•"));
  }
}

/** A whole reply. */
export function drawMarkdown(text: string): string {
  const lines = new MarkdownLines();
  return text
    .split("\n")
    .map((line) => lines.draw(line))
    .join("\n");
}

function inline(text: string): string {
  const open: { text: string; href?: unknown }[] = [{ text: "" }];
  const add = (piece: string) => ((open.at(-1) as { text: string }).text += piece);
  for (const token of parser.parseInline(text, {})[0]?.children ?? []) {
    // An entity can spell a control character.
    const content = safe(token.content);
    // In talk about code, `__init__` is a name more often than it is emphasis.
    if (token.markup.startsWith("_")) add(token.markup);
    else if (token.nesting > 0) open.push({ text: "", href: token.attrGet("href") });
    else if (token.nesting < 0) {
      const { text: inner = "", href } = open.pop() ?? {};
      add(href && href !== inner ? `${inner} ${dim(`(${href})`)}` : (STYLES[token.tag] ?? String)(inner));
    } else if (token.type === "code_inline") add(isColorSupported ? cyan(content) : `\`${content}\``);
    else add(token.type === "image" ? `${content} ${dim(`(${token.attrGet("src")})`)}` : content);
  }
  return open.map((part) => part.text).join("");
}
