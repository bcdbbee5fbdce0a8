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
/** The list may take a tenth of a model's window, at four characters a token. */
const LIST_CHARACTERS_PER_TOKEN = 0.4;
/** Room for the sentences around the list. */
const FRAME_CHARACTERS = 300;
const MOST_FOUND = 5;
/** The longest description that the Agent Skills format allows. */
const LONGEST_FOUND_DESCRIPTION = 1024;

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

/** The part of the system prompt that lists the skills for a window of so many tokens, and the tool that loads one. */
export function offerSkills(all: readonly Skill[]): { prompt(contextWindow: number): string; tools: Tool[] } {
  const skills = all.filter((skill) => !skill.hidden);
  if (skills.length === 0) return { prompt: () => "", tools: [] };
  const load = defineTool<{ name?: string; search?: string }>({
    name: TOOL_NAME,
    description: "Loads the instructions of a skill by its name, or searches all skills for some words.",
    parameters: { type: "object", properties: { name: { type: "string" }, search: { type: "string" } } },
    readOnly: true,
    execute: ({ name = "", search }) =>
      search && !name ? searchSkills(skills, search) : skillText(findSkill(skills, name)),
  });
  const lists = new Map<number, string>();
  const prompt = (window: number) => {
    if (!lists.has(window))
      lists.set(window, listSkills(skills, window * LIST_CHARACTERS_PER_TOKEN - FRAME_CHARACTERS));
    return lists.get(window) as string;
  };
  return { prompt, tools: [load] };
}

function listing(skill: Skill, description = skill.description): string {
  return `${openingTag(skill)}${escapeMarkup(description)}</skill>`;
}

/** All the skills in full if they fit. Otherwise the first ones in half of the room, and then names alone. */
function listSkills(skills: readonly Skill[], room: number): string {
  const fitsWhole = skills.reduce((size, skill) => size + listing(skill).length + 1, 0) <= room;
  let used = 0;
  const fits = (text: string, limit: number) => {
    if (used + text.length + 1 > limit) return false;
    used += text.length + 1;
    return true;
  };
  const described = new Set(skills.filter((skill) => fits(listing(skill), fitsWhole ? room : room / 2)));
  const lead = `When a task fits one of these skills, call ${TOOL_NAME} first and follow what it says.`;
  const list = [lead, "<available_skills>", ...Array.from(described, (skill) => listing(skill)), "</available_skills>"];
  const others = skills.filter((skill) => !described.has(skill)).map(({ name }) => escapeMarkup(name));
  if (others.length > 0) {
    const names = others.filter((name) => fits(`${name},`, room));
    const advice = `There are ${others.length} more skills. To find one for a task, call ${TOOL_NAME} with \`search\`.`;
    list.push(names.length > 0 ? `${advice} Among them: ${names.join(", ")}` : advice);
  }
  return list.join("\n");
}

/** The skills that best match some words. A word counts for more the fewer skills have it. */
function searchSkills(skills: readonly Skill[], search: string): string {
  const scored = skills.map((skill) => ({ skill, text: `${skill.name} ${skill.description}`.toLowerCase(), score: 0 }));
  for (const word of new Set(search.toLowerCase().match(/[\p{L}\p{N}]+/gu))) {
    const having = scored.filter(({ text }) => text.includes(word));
    for (const one of having) one.score += Math.log(1 + skills.length / having.length);
  }
  const best = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
  const found = best
    .slice(0, MOST_FOUND)
    .map(({ skill }) => listing(skill, skill.description.slice(0, LONGEST_FOUND_DESCRIPTION)));
  if (found.length === 0) return "No skill matches. Try other words.";
  return [`The best of ${best.length} matches. Load one by its name.`, ...found].join("\n");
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
