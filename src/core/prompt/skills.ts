import { AgentHarnessError, defineTool, type Message, type Tool } from "../ports/index.js";

/** Instructions that a model reads when it needs them. */
export interface Skill {
  name: string;
  /** When to use it. Until the skill is loaded, the model knows nothing else of it. */
  description: string;
  /** Where its SKILL.md is. */
  path: string;
  body: string;
  /** Not offered to the model: only `lane.skill` starts it. */
  hidden?: boolean;
}

const TOOL_NAME = "load_skill";

function escapeMarkup(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function openingTag({ name, path }: Skill): string {
  const quote = (text: string) => `"${escapeMarkup(text).replaceAll('"', "&quot;")}"`;
  return `<skill name=${quote(name)} location=${quote(path)}>`;
}

export function findSkill(skills: readonly Skill[], name: string): Skill {
  const skill = skills.find((candidate) => candidate.name === name);
  if (skill) return skill;
  throw new AgentHarnessError(
    "skill_not_found",
    `No skill is named ${JSON.stringify(name)}. Check the list of skills.`,
  );
}

/** A skill in full, as the model reads it. */
export function skillText(skill: Skill): string {
  return `${openingTag(skill)}\nRelative paths start in the folder of this file.\n\n${skill.body}\n</skill>`;
}

/** The part of the system prompt that lists the skills, and the tool that loads one. */
export function offerSkills(all: readonly Skill[]): { prompt: string; tools: Tool[] } {
  const skills = all.filter((skill) => !skill.hidden);
  if (skills.length === 0) return { prompt: "", tools: [] };
  const list = skills.map((skill) => `${openingTag(skill)}${escapeMarkup(skill.description)}</skill>`);
  const load = defineTool<{ name: string }>({
    name: TOOL_NAME,
    description: "Loads the instructions of one of the available skills.",
    parameters: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
    readOnly: true,
    execute: ({ name }) => skillText(findSkill(skills, name)),
  });
  const lead = `When a task fits one of these skills, call ${TOOL_NAME} first and follow what it says.`;
  return { prompt: `${lead}\n<available_skills>\n${list.join("\n")}\n</available_skills>`, tools: [load] };
}

/** The skill that a block brought into the conversation, if any. */
export function skillLoadedBy(block: Message["content"][number], skills: readonly Skill[]): Skill | undefined {
  if (block.type === "text" && block.text.startsWith("<skill ")) {
    return skills.find((skill) => block.text.startsWith(openingTag(skill)));
  }
  if (block.type !== "toolCall") return undefined;
  const { name, path } = block.args;
  if (block.name === TOOL_NAME) return skills.find((skill) => skill.name === name);
  if (block.name !== "read" || typeof path !== "string" || !/skill\.md$/i.test(path)) return undefined;
  return skills.find((skill) => skill.path.endsWith(path.replace(/^\.\//, "")));
}
