import { expect, it } from "vitest";
import { memoryEnv } from "../../../src/adapters/env/memory.js";
import { caller } from "../../support/project.js";

it("serves the built-in tools from memory", async () => {
  const commands = { "npm test": { output: "1 failed", exitCode: 1 }, whoami: "me" };
  const call = caller(memoryEnv({ files: { "src/a.ts": "let a = 1;\n" }, commands }));
  await call("edit", { path: "src/a.ts", oldText: "1", newText: "2" });
  expect(await call("grep", { pattern: "let" })).toBe("src/a.ts:1:let a = 2;");
  expect(await call("bash", { command: "whoami" })).toBe("me");
  expect((await call("bash", { command: "npm test" })).content).toBe("1 failed\n[Exit status 1.]");
  expect((await call("bash", { command: "toString" })).content).toContain("Exit status 127");
});

it("returns an error when the script throws", async () => {
  const result = await memoryEnv({ exec: () => Promise.reject(new Error("typo")) }).exec("x");
  expect(result.error).toMatchObject({ code: "exec_failed", message: expect.stringContaining("typo") });
});
