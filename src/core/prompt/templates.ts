import { AgentHarnessError } from "../ports/index.js";

/** A prompt with blanks: `$1` to `$9` for one argument, and `$@` or `$ARGUMENTS` for all. */
export interface PromptTemplate {
  name: string;
  description?: string;
  body: string;
}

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
  let used = 0;
  // A blank is never followed by a digit or decimals: $100 and $5.50 are prices.
  const text = template.body.replace(/\$(?:([1-9])(?![.,]?\d)|@|ARGUMENTS\b)/g, (_, position?: string) => {
    used = Math.max(used, position ? Number(position) : words.length);
    return position ? (words[Number(position) - 1] ?? "") : words.join(" ");
  });
  return used < words.length ? `${text}\n\n${words.slice(used).join(" ")}` : text;
}
