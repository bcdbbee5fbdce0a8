import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { offerSkills } from "../../../src/core/prompt/skills.js";
import { rig } from "../../support/rig.js";

const skills = Array.from({ length: 400 }, (_, n) => ({
  name: `skill-${n}`,
  description: `${n === 399 ? "Fills in PDF tax forms." : "Does a task."} ${"Use it when asked. ".repeat(20)}`,
  path: `/home/me/.belay/skills/skill-${n}/SKILL.md`,
  body: `Body ${n}`,
}));
const { prompt, tools } = offerSkills(skills);

test.each([4000, 32_000, 200_000])("400 skills take at most a tenth of a window of %i tokens", (window) => {
  expect(prompt(window).length / 4).toBeLessThanOrEqual(window / 10);
  expect(prompt(window)).toContain('name="skill-0"');
  expect(prompt(window)).toMatch(/\d+ more skills.*search/s);
});

test("a list that fits is whole", () => {
  expect(prompt(1_000_000)).toMatch(/tax forms.*<\/available_skills>$/s);
});

test("a skill that is not listed is found by a search, and loaded by name", () => {
  expect(tools[0].execute({ search: "use a pdf form" })).toMatch(/^.*\n<skill name="skill-399"/);
  expect(tools[0].execute({ search: "zebra" })).toContain("No skill");
  expect(tools[0].execute({ name: "skill-399" })).toContain("Body 399");
});

test.each([
  ["of 32k that is known", 32_000, 32_000],
  ["of 8k that is learnt from a refusal", 8000, undefined],
])("with 400 skills, a prompt is answered in a window %s", async (_, real, contextWindow) => {
  const overflow = { failure: { kind: "overflow", message: "Too long.", contextWindow: real } };
  const script = ({ systemPrompt }) => (systemPrompt.length / 4 > real ? overflow : "Hello");
  const harness = await rig([], { model: { ...scriptedModel(script), contextWindow }, skills }).open();
  expect(await harness.prompt("hi")).toMatchObject({ status: "completed", text: "Hello" });
});
