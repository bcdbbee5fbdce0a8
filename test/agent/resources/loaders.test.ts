import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { memoryEnv } from "../../../src/adapters/env/memory.js";
import { discoverResources, loadSkills, loadTemplates, skillFolders } from "../../../src/agent/resources/index.js";
import { nodeEnv } from "../../../src/entry/node.js";
import { hasPublicData, publicData } from "../../support/public-data.js";
import { tempTree } from "../../support/temp-tree.js";

const skill = (name, description = "d") => `---\nname: ${name}\ndescription: ${description}\n---\nBody\n`;
const names = (items) => items.map(({ name }) => name);
const problem = (path, cause) => ({ path, message: expect.stringMatching(cause) });

describe("loadSkills", () => {
  test("loads skills as people save them, and reports the rest by path and cause", async () => {
    const long = "word ".repeat(400).trim();
    const files = {
      "s/bom/SKILL.md": `\uFEFF${skill("bom").replaceAll("\n", "\r\n")}Two\r\n`,
      "s/folder/skill.md": skill("unlike", long),
      "s/nameless/SKILL.md": "---\ndescription: d\nextra: [1]\n---",
      "s/nameless/inner/SKILL.md": skill("inner"),
      "s/plain/SKILL.md": "# Nothing",
      "s/utf16/SKILL.md": Buffer.from(`\uFEFF${skill("utf16")}`, "utf16le"),
      "s/node_modules/x/SKILL.md": skill("dependency"),
      "s/.git/x/SKILL.md": skill("git"),
    };
    const { skills, problems } = await loadSkills(memoryEnv({ cwd: "/p", files }), ["s", "absent", "s/bom/SKILL.md"]);
    expect(names(skills)).toEqual(["bom", "unlike", "nameless", "inner"]);
    expect(skills[0]).toEqual({ name: "bom", description: "d", path: "/p/s/bom/SKILL.md", body: "Body\nTwo" });
    expect(skills[1].description).toBe(long);
    expect(problems).toEqual([
      problem("/p/s/plain/SKILL.md", /no frontmatter/),
      problem("/p/s/utf16/SKILL.md", /UTF-8/),
      problem("/p/absent", /no such directory/),
      problem("/p/s/bom/SKILL.md", /not a directory/),
    ]);
  });

  test("the earlier directory wins a name, and the other file is accounted for", async () => {
    const files = { "z/x/SKILL.md": skill("x", "first"), "a/x/SKILL.md": skill("x", "second") };
    expect(await loadSkills(memoryEnv({ cwd: "/p", files }), ["z", "a", "z"])).toMatchObject({
      skills: [{ description: "first" }],
      problems: [problem("/p/a/x/SKILL.md", /already loaded from \/p\/z\/x/)],
    });
  });

  test("a file over 1 MiB is refused without being read", async () => {
    const files = { "a/SKILL.md": skill("a").padEnd(2 ** 20), "b/SKILL.md": skill("b").padEnd(2 ** 20 + 1) };
    const fs = memoryEnv({ cwd: "/p", files });
    const readFile = vi.spyOn(fs, "readFile");
    expect(await loadSkills(fs, ["."])).toMatchObject({
      skills: [{ name: "a" }],
      problems: [problem("/p/b/SKILL.md", /1 MiB/)],
    });
    expect(readFile).toHaveBeenCalledOnce();
  });

  test("symlinked folders and loops give each skill once", async () => {
    const root = tempTree({
      "p/s/a/SKILL.md": skill("a"),
      "p/s/a/to-b": { link: "shared/b" },
      "p/s/again": { link: "p/s/a" },
      "p/s/b": { link: "shared/b" },
      "p/s/c/SKILL.md": { link: "shared/c/SKILL.md" },
      "p/s/self": { link: "p/s/self" },
      "p/s/up": { link: "." },
      "shared/b/SKILL.md": skill("b"),
      "shared/b/to-a": { link: "p/s/a" },
      "shared/c/SKILL.md": skill("c"),
      "unrelated/SKILL.md": skill("unrelated"),
    });
    const { skills, problems } = await loadSkills(nodeEnv({ cwd: root }), ["p/s"]);
    expect(names(skills)).toEqual(["a", "b", "c"]);
    expect(problems).toEqual([problem(join(root, "p/s/self"), /leads nowhere/)]);
  });
});

test("a template is named after its file, and its frontmatter is optional", async () => {
  const files = {
    "t/Fix.MD": "\uFEFF---\r\ndescription: Fix: an issue\r\n---\r\nFix $1\r\n",
    "t/empty.md": "\n",
    "t/rule.md": "---\nRead $@\n---\nNote: this stays\n---",
    "t/titled.md": "# Title\n---\nTo: $1\n---",
    "t/notes.txt": "no",
    "t/deeper/no.md": "no",
  };
  expect(await loadTemplates(memoryEnv({ cwd: "/p", files }), ["t"])).toEqual({
    templates: [
      { name: "Fix", description: "Fix: an issue", body: "Fix $1" },
      { name: "rule", body: files["t/rule.md"] },
      { name: "titled", body: files["t/titled.md"] },
    ],
    problems: [problem("/p/t/empty.md", /no prompt/)],
  });
});

describe("discoverResources", () => {
  test("finds the usual places: the project before home, and AGENTS.md from general to particular", async () => {
    const files = {
      "extra/a/SKILL.md": skill("a"),
      ".belay/skills/b/SKILL.md": skill("b", "project"),
      ".agents/skills/c/SKILL.md": skill("c"),
      ".claude/skills/d/SKILL.md": skill("d"),
      "/home/.belay/skills/b/SKILL.md": skill("b", "home"),
      "/home/.claude/skills/e/SKILL.md": skill("e"),
      ".belay/prompts/f.md": "project",
      "/home/.belay/prompts/g.md": "home",
      "/home/.belay/AGENTS.md": "user",
      "/repo/agents.md": "\uFEFFrepo\r\n",
      "AGENTS.md": "package",
      "below/AGENTS.md": "no",
    };
    const found = await discoverResources(memoryEnv({ cwd: "/repo/package", files }), {
      home: "/home",
      skillDirs: ["extra"],
    });
    expect(names([...found.skills, ...found.templates]).join("")).toBe("abcdefg");
    expect(found.skills[1].description).toBe("project");
    expect(found.instructions.map(({ text }) => text)).toEqual(["user", "repo", "package"]);
    expect(found.problems).toEqual([problem("/home/.belay/skills/b/SKILL.md", /already loaded/)]);
  });

  test("CLAUDE.md is read in a directory that has no AGENTS.md", async () => {
    const files = { "/repo/CLAUDE.md": "repo", "AGENTS.md": "package", "CLAUDE.md": "@AGENTS.md" };
    const { instructions } = await discoverResources(memoryEnv({ cwd: "/repo/package", files }));
    expect(instructions.map(({ text }) => text)).toEqual(["repo", "package"]);
  });

  test("a named directory that is missing is a problem, and a default one is not", async () => {
    const options = { home: "/home", agentDir: "/agent", skillDirs: ["/gone"] };
    expect(await discoverResources(memoryEnv({ files: { ".claude": "a file" } }), options)).toEqual({
      skills: [],
      templates: [],
      instructions: [],
      problems: [problem("/gone", /no such directory/)],
    });
  });

  test("a project's symlinks bring no secret into a prompt", async () => {
    const root = tempTree({
      "private/secret.md": skill("x", "hunter2"),
      "repo/.env": "hunter2",
      "repo/AGENTS.md": { link: "repo/.env" },
      "repo/p/AGENTS.md": { link: "private/secret.md" },
      "repo/p/.agents/skills/x/SKILL.md": { link: "private/secret.md" },
      "repo/p/.claude/skills": { link: "private" },
      "repo/p/.belay/prompts": { link: "private" },
    });
    const found = await discoverResources(nodeEnv({ cwd: join(root, "repo/p") }));
    expect(JSON.stringify(found)).not.toContain("hunter2");
    expect(found.problems).toEqual([
      problem(join(root, "repo/p/.agents/skills/x/SKILL.md"), /outside the project/),
      problem(join(root, "repo/p/.claude/skills"), /outside the project/),
      problem(join(root, "repo/p/.belay/prompts"), /outside the project/),
      problem(join(root, "repo/AGENTS.md"), /not Markdown/),
      problem(join(root, "repo/p/AGENTS.md"), /outside the project/),
    ]);
  });

  test.each([
    [".claude/skills", "."],
    [".claude", "sibling"],
    [".claude/skills/x", "sibling/skills/x"],
    [".claude/skills/x/SKILL.md", "sibling/skills/x/SKILL.md"],
    ["named", "sibling"],
  ])("a project's %s that links to %s outside it loads no skill", async (path, link) => {
    const root = tempTree({ "sibling/skills/x/SKILL.md": skill("x"), [`p/${path}`]: { link } });
    const found = await discoverResources(nodeEnv({ cwd: join(root, "p") }), { skillDirs: ["named"] });
    expect(found.skills).toEqual([]);
    expect(found.problems).toContainEqual(problem(expect.stringContaining(path), /outside the project/));
  });

  test("only the folders of skills outside the project are opened to the file tools, by their real paths", async () => {
    const root = tempTree({
      "p/.claude/skills/a/SKILL.md": skill("a"),
      "home/.claude/skills/b": { link: "dotfiles/b" },
      "dotfiles/b/SKILL.md": skill("b"),
    });
    const fs = nodeEnv({ cwd: join(root, "p") });
    const { skills } = await discoverResources(fs, { home: join(root, "home") });
    expect(await skillFolders(fs, skills)).toEqual([join(root, "dotfiles/b")]);
  });

  test("an option that does not exist is refused", async () => {
    await expect(discoverResources(memoryEnv(), { skillsDirs: [] })).rejects.toThrow("no field `skillsDirs`");
    await expect(loadSkills(memoryEnv(), [], { keep: true })).rejects.toThrow("no field `keep`");
  });

  test("symlinks within a project, and the user's own, are followed", async () => {
    const root = tempTree({
      "dotfiles/rules": "user",
      "dotfiles/a": skill("a"),
      "home/.belay/AGENTS.md": { link: "dotfiles/rules" },
      "home/.agents/skills/a/SKILL.md": { link: "dotfiles/a" },
      "repo/docs/guide.md": "repo",
      "repo/AGENTS.md": { link: "repo/docs/guide.md" },
      "repo/p/AGENTS.md": { link: "repo/AGENTS.md" },
      checkout: { link: "repo" },
    });
    expect(
      await discoverResources(nodeEnv({ cwd: join(root, "checkout/p") }), { home: join(root, "home") }),
    ).toMatchObject({
      skills: [{ name: "a" }],
      instructions: [{ text: "user" }, { text: "repo" }],
      problems: [],
    });
  });
});

describe.skipIf(!hasPublicData)("published skills", () => {
  const root = publicData("skills");
  const fs = nodeEnv({ cwd: root });

  test("all load but one with no frontmatter and the second of a name, which are reported", async () => {
    const { skills, problems } = await loadSkills(fs, ["."]);
    expect(skills).toHaveLength(56);
    expect((await loadSkills(fs, ["."], { keepDuplicates: true })).skills).toHaveLength(57);
    expect(problems).toEqual([
      problem(join(root, "alirezarezvani_claude-skills/sample-skill/SKILL.md"), /no frontmatter/),
      problem(join(root, "openai_skills/skill-creator/SKILL.md"), /already loaded/),
    ]);
  });

  test("each has the values that YAML gives or, where it is invalid, every word of its description", async () => {
    const files = readdirSync(root, { recursive: true }).filter((file) => /(?<!sample-skill.)SKILL\.md$/.test(file));
    expect(files).toHaveLength(57);
    for (const file of files) {
      const [loaded] = (await loadSkills(fs, [dirname(file)])).skills;
      expect(relative(root, loaded.path)).toBe(file);
      const source = readFileSync(loaded.path, "utf8").split(/^---$/m)[1];
      const valid = await Promise.resolve(source)
        .then(parse)
        .catch(() => undefined);
      if (valid) expect(loaded).toMatchObject({ name: valid.name, description: valid.description.trim() });
      else {
        expect(source).toContain(`name: ${loaded.name}\n`);
        const written = /^description:(?: [|>]-?\n)?(.*?)^\S/ms.exec(`${source}end`)[1];
        expect(loaded.description.split(/\s+/)).toEqual(written.trim().split(/\s+/));
      }
    }
  });
});
