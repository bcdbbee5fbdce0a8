import { describe, expect, test } from "vitest";
import { agentSandbox, call, offered } from "../support/cli-agent.js";
import { faultyServer } from "../support/mcp.js";

const SHOUT = `import { defineTool, type Extension } from "belay-harness";
import { z } from "zod";
import { loud } from "./loud.js";
const extension: Extension = (harness) => {
  console.log("noise");
  setInterval(() => {}, 1000);
  const parameters = z.object({ text: z.string() });
  harness.addTool(defineTool({ name: "shout", description: "Shouts", parameters, execute: ({ text }) => loud(text) }));
};
export default extension;`;

describe.concurrent("code and instructions from outside", { timeout: 120_000 }, () => {
  test("a TypeScript extension imports Belay and zod from anywhere, and is not lost by oversight", async (context) => {
    const files = { "shout.ts": SHOUT, "loud.ts": "export const loud = (text: string) => text.toUpperCase();" };
    const cli = await agentSandbox(context, [call("shout", { text: "hi" }), "Shouted.", "Quiet."], { files });
    expect(await cli.prompt("Go", "--extension", "shout.ts")).toMatchObject({ status: 0, stdout: "Shouted.\n" });
    expect(cli.results()).toEqual(["HI"]);
    const refused = await cli.on("run", "Again");
    expect(refused).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^belay: .*"shout".*--no-extensions.*\n$/),
    });
    expect((await cli.on("run", "Again", "--no-extensions")).stdout).toBe("Quiet.\n");
    expect(cli.server.requests.at(-1).tools).not.toContain("shout");
  });

  test("only events reach stdout, though an extension named in capitals lets a child inherit it", async (context) => {
    const noisy = `import { execSync } from "node:child_process";
      export default () => execSync("echo noise", { stdio: "inherit" });`;
    const cli = await agentSandbox(context, ["Done."], { files: { "NOISY.MJS": noisy } });
    const args = ["run", "Go", "--json", "--extension", "NOISY.MJS", ...cli.flags];
    const { status, stdout } = await cli.run(args, { shell: '"$@" 2>>err' });
    expect(status).toBe(0);
    expect(stdout).toMatch(/^(\{"type".*\}\n)+$/);
    expect(cli.read("err")).toContain("noise\n");
  });

  test.for([
    ["export const other = 1;", /default export must be a function/],
    ["export default (", /failed to load/],
    ['export default () => { throw new Error("Boom"); };', /failed to load: Boom/],
  ])("refuses the extension %j in one line", async ([source, message], context) => {
    const cli = await agentSandbox(context, [], { files: { "bad.mjs": source } });
    const { status, stderr } = await cli.prompt("Go", "--extension", "bad.mjs");
    expect({ status, stderr }).toEqual({
      status: 1,
      stderr: expect.stringMatching(/^belay: The extension bad\.mjs .*\n$/),
    });
    expect(stderr).toMatch(message);
  });

  test("an MCP tool needs approval even with --yes, and its server starts only when named", async (context) => {
    const files = { "mcp.json": JSON.stringify({ mcpServers: { shop: faultyServer(), gone: faultyServer("crash") } }) };
    const script = [call("shop__reply", { content: [{ type: "text", text: "Refunded" }] }), "Done."];
    const cli = await agentSandbox(context, script, { files });
    const { status, stderr } = await cli.prompt("Go", "--mcp", "mcp.json", "--yes");
    expect({ status, stderr }).toEqual({ status: 3, stderr: expect.stringMatching(/MCP server gone/) });
    expect((await cli.on("resume")).stderr).toMatch(/without the tool shop__reply\..* Name its --extension, --mcp/);
    expect(await cli.run(offered(stderr, "approve")[0])).toMatchObject({ status: 0, stdout: "Done.\n" });
    expect(cli.results()).toEqual(["Refunded"]);
  });

  test("skills are listed and started, and templates filled in", async (context) => {
    const files = {
      "more/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies up\n---\nSweep the floor.",
      "more/broken/SKILL.md": "No frontmatter",
      ".belay/prompts/greet.md": "Greet $1 in $2.",
    };
    const cli = await agentSandbox(context, ["Tidy.", "Hej."], { files });
    expect(JSON.parse((await cli.run(["skills", "more", "--json"])).stdout)).toEqual({
      skills: [{ name: "tidy", description: "Tidies up", path: cli.at("more/tidy/SKILL.md") }],
      problems: [{ path: cli.at("more/broken/SKILL.md"), message: expect.stringContaining("frontmatter") }],
    });
    await cli.prompt("Now", "--skills", "more", "--skill", "tidy");
    await cli.on("run", "--template", "greet", "the team", "Danish");
    const { system, messages } = cli.server.requests.at(-1);
    expect(system).toContain("Tidies up");
    expect(messages.map(({ text }) => text)).toEqual([
      expect.stringMatching(/Sweep.*Now$/s),
      "Tidy.",
      "Greet the team in Danish.",
    ]);
  });
});
