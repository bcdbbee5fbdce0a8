import { AgentHarnessError } from "../ports/index.js";

/** A prompt with blanks: `$1` to `$9` for one argument, `$@` or `$ARGUMENTS` for all, and `${@:2}` for some. */
export interface PromptTemplate {
  name: string;
  description?: string;
  body: string;
}

/** `$1`, unless it starts a price such as $100 or $5.50; `$@`; `$ARGUMENTS`; and those in braces, with a range or a default. */
const BLANK =
  /(\\?)\$(?:([1-9](?![.,]?\d)|@|ARGUMENTS\b)|\{([1-9]\d*|@|ARGUMENTS)(?::-([^}]*))?\}|\{@:(\d+)(?::(\d+))?\})/g;

/** Words, where quotes hold several together. An apostrophe inside a word is just that. */
function splitWords(text: string): string[] {
  return Array.from(text.matchAll(/"([^"]*)"|'([^']*)'(?!\S)|(\S+)/g), (match) => match[1] ?? match[2] ?? match[0]);
}

/** Fills in a template. Arguments for which it has no blank follow it, so that nothing the user said is lost. */
export function fillTemplate(templates: readonly PromptTemplate[], name: string, args: string | readonly string[]) {
  const template = templates.find((candidate) => candidate.name === name);
  if (!template) {
    const names = templates.map((candidate) => candidate.name).join(", ") || "none";
    throw new AgentHarnessError("template_not_found", `No template is named ${JSON.stringify(name)}. Known: ${names}.`);
  }
  const words = typeof args === "string" ? splitWords(args) : args;
  const unused = new Map(words.entries());
  const text = template.body.replace(BLANK, (blank: string, backslash: string, ...parts: (string | undefined)[]) => {
    if (backslash) return blank.slice(1);
    const [bare, braced, fallback = "", from = 1, count = words.length] = parts;
    const position = Number(bare ?? braced);
    const start = Math.max(position || Number(from), 1) - 1;
    const taken = words.slice(start, start + (position ? 1 : Number(count)));
    for (const offset of taken.keys()) unused.delete(start + offset);
    return taken.join(" ") || fallback;
  });
  return unused.size > 0 ? `${text}\n\n${[...unused.values()].join(" ")}` : text;
}
