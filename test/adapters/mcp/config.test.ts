// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the file's own syntax
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parseServer, readEntries } from "../../../src/adapters/mcp/config.js";
import { connectMcp } from "../../../src/entry/mcp.js";
import { tempTree } from "../../support/temp-tree.js";

const fileWith = (content) => join(tempTree({ "mcp.json": content }), "mcp.json");

test.each(["mcpServers", "servers"])("a file with a BOM, CRLF and %s reads as a clean one", async (key) => {
  const file = fileWith(`\uFEFF\r\n{"${key}": {\r\n"a": {"command": "x"}}}\r\n`);
  expect(await readEntries(file)).toEqual([["a", { command: "x" }]]);
});

test.each([
  ['{/* a\n*/"mcpServers": {}\n"b"}', /not valid JSON at line 3/],
  ['{"token": hunter2}', /not valid JSON(?!.*hunter2)/],
  ["", /not valid JSON/],
  ['{"a": {"command": "x"}}', /no "mcpServers" object/],
  ["null", /no "mcpServers" object/],
])("the file %j is refused, by name and cause", async (content, cause) => {
  const refusal = await connectMcp(fileWith(content)).catch((error) => error);
  expect(refusal).toMatchObject({ code: "invalid_argument", message: expect.stringMatching(cause) });
  expect(refusal.message).toContain("mcp.json");
});

test("comments and trailing commas are passed over, and strings are left alone", async () => {
  const file = fileWith('// "Mine\n{"mcpServers": {"a": {"args": ["http://a/*b*/", "\\",]",], /* x */},}, // end\n}');
  expect(await readEntries(file)).toEqual([["a", { args: ["http://a/*b*/", '",]'] }]]);
});

test.each([60, "60", 60_000])("a timeout of %j is a minute", (timeout) => {
  expect(parseServer({ command: "x", timeout }, {}).timeoutMs).toBe(60_000);
});

test("a missing file is refused by name", async () => {
  await expect(connectMcp("no-such.json")).rejects.toThrow("no-such.json could not be read");
});

test("variables are filled in once, as text, and kept out of messages", () => {
  const args = ["${A}", "${env:A}", "${B:-else}", "${EMPTY}", "$A", 8080];
  const { address, redact } = parseServer({ command: "x", args, env: { N: 1 } }, { A: "$& ${B}; ls", EMPTY: "" });
  expect(address).toMatchObject({ args: ["$& ${B}; ls", "$& ${B}; ls", "else", "", "$A", "8080"], env: { N: "1" } });
  expect(redact("saw $& ${B}; ls")).toBe("saw ${env:A}");
});

test("other programs' spellings are understood", () => {
  const entry = { transport: "streamable-http", serverUrl: "http://127.0.0.1/", alwaysAllow: ["a"], env: null };
  expect(parseServer(entry, {})).toMatchObject({ address: { type: "http" }, autoApprove: ["a"] });
});

test.each([{ disabled: true }, { Disabled: true }, { enabled: false }])("%j switches a server off", (off) => {
  expect(parseServer({ command: "x", ...off }, {})).toBeUndefined();
});

test.each(["disabled_tools", "excludeTools"])("%s leaves tools out", (field) => {
  expect(parseServer({ command: "x", [field]: ["pay"] }, {}).disabledTools).toEqual(["pay"]);
});

test.each([
  ["x", /not an object/],
  [{}, /"command"/],
  [{ command: "x", url: "http://127.0.0.1/" }, /both/],
  [{ command: "x", disableTools: ["pay"] }, /no field "disableTools"/],
  [{ command: "x", args: "-y" }, /"args"/],
  [{ command: "x", disabled: "true" }, /"disabled"/],
  [{ command: "x", readOnly: "yes" }, /"readOnly": expected true or a list/],
  [{ command: "x", timeout: "1m" }, /"timeout": expected seconds/],
  [{ command: "x", env: { A: "${UNSET}" } }, /\$\{UNSET\}, which is not set/],
  [{ type: "ws", url: "ws://127.0.0.1/" }, /"type"/],
  [{ url: "localhost:3000" }, /http:\/\//],
  [{ url: "http://me:hunter2@127.0.0.1/" }, /^(?!.*hunter2).*credentials/],
])("the entry %j is refused, naming the cause", (entry, cause) => {
  expect(() => parseServer(entry, {})).toThrow(cause);
});

test("without the SDK the entry point loads, and connecting says what to install", () => {
  const dir = tempTree({ "package.json": '{"type":"module"}' });
  cpSync("dist", join(dir, "dist"), { recursive: true });
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(resolve("node_modules/zod"), join(dir, "node_modules/zod"), "junction");
  const script = `const { connectMcp } = await import("./dist/mcp.js");
    await connectMcp({ mcpServers: {} }).catch((error) => console.log(error.code, error.message));`;
  const { stdout } = spawnSync(process.execPath, ["--input-type=module", "-e", script], { cwd: dir, encoding: "utf8" });
  expect(stdout).toMatch(/^dependency_missing .*npm install @modelcontextprotocol\/client/);
});
