import { type Skill, skillLoadedBy, skillText } from "../prompt/skills.js";
import type { Summary } from "../session/entries.js";
import type { ContextItem } from "./cut-point.js";

/** Each summary repeats the lists, so they must not grow with the history. */
const MAX_FILES = 2000;

/** The newest of `lines` that fit in `chars`, under a tag. */
function section(tag: string, lines: readonly string[], chars: number): string {
  let first = lines.length;
  for (let left = chars - 2 * tag.length; first > 0; first--) {
    left -= (lines[first - 1] as string).length + 1;
    if (left < 0) break;
  }
  const shown = first > 0 ? [`(${first} earlier ones are not shown)`, ...lines.slice(first)] : lines;
  return lines.length > 0 ? `\n<${tag}>\n${shown.join("\n")}\n</${tag}>\n` : "";
}

/** What must not depend on a model's care: the files that were read and changed, and the skills that were loaded. */
export function takeNotes(
  items: readonly ContextItem[],
  earlier: Summary | undefined,
  known: readonly Skill[],
  chars: number,
): Omit<Summary, "summary"> {
  const [read, modified, loaded] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const note = (set: Set<string>, values: readonly string[]) => {
    for (const value of values) {
      set.delete(value);
      set.add(value);
    }
  };
  const inherit = (summary: Summary) => {
    note(read, summary.readFiles);
    note(modified, summary.modifiedFiles);
    note(loaded, summary.skills);
  };
  const failed = new Set(
    items.flatMap(({ message }) => (message.role === "toolResult" && message.isError ? message.callId : [])),
  );

  if (earlier) inherit(earlier);
  for (const { entry, message } of items) {
    if (entry.type === "branch_summary") inherit(entry);
    for (const block of message.content) {
      if (block.type === "toolCall" && failed.has(block.callId)) continue;
      const skill = message.role !== "toolResult" && skillLoadedBy(block, known);
      if (skill) note(loaded, [skill.name]);
      if (block.type !== "toolCall" || typeof block.args.path !== "string") continue;
      if (block.name === "read") note(read, [block.args.path]);
      if (block.name === "write" || block.name === "edit") note(modified, [block.args.path]);
    }
  }

  const modifiedFiles = [...modified].slice(-MAX_FILES);
  const readFiles = [...read].filter((path) => !modified.has(path)).slice(-MAX_FILES);
  let notes = section("modified-files", modifiedFiles, chars * 0.8);
  for (const skill of known.filter(({ name }) => loaded.has(name))) {
    const text = skillText(skill);
    const fits = notes.length + text.length < chars * 0.8;
    notes += `\n${fits ? text : `You were following the skill ${JSON.stringify(skill.name)}. Load it again.`}\n`;
  }
  notes += section("read-files", readFiles, chars - notes.length);
  return { notes, readFiles, modifiedFiles, skills: [...loaded] };
}
