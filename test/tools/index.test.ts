import { expect, it } from "vitest";
import { memoryEnv } from "../../src/adapters/env/memory.js";
import { BUILTIN_TOOL_NAMES, builtinTools, READ_ONLY_TOOL_NAMES } from "../../src/entry/tools.js";
import { caller } from "../support/project.js";

it("has seven tools, each either read-only or sequential", () => {
  const tools = builtinTools(memoryEnv());
  const names = (test) => tools.filter(test).map(({ name }) => name);
  expect(names(() => true)).toEqual(BUILTIN_TOOL_NAMES);
  expect(names((tool) => tool.readOnly)).toEqual(READ_ONLY_TOOL_NAMES);
  expect(names((tool) => tool.executionMode === "sequential")).toEqual(["write", "edit", "bash"]);
  expect(tools.map((tool) => Object.keys(tool.parameters.properties).join())).toEqual(
    "path,offset,limit path,content path,oldText,newText,replaceAll,edits command,timeout pattern,path,glob,context pattern,path path".split(
      " ",
    ),
  );
});

it("makes the named tools once each, and refuses an unknown name", () => {
  expect(builtinTools(memoryEnv(), { names: ["ls", "ls"] })).toHaveLength(1);
  expect(() => builtinTools(memoryEnv(), { names: ["cat"] })).toThrow(/no built-in tool "cat". Choose from read, /);
});

it("refuses an option that it does not have", () => {
  expect(() => builtinTools(memoryEnv(), { name: ["read"] })).toThrow("no field `name`");
});

it.each(BUILTIN_TOOL_NAMES)("%s throws once its signal has fired", async (name) => {
  const call = caller(memoryEnv({ files: { a: "a" } }));
  const args = { path: "a", content: "", oldText: "a", newText: "b", command: "true", pattern: "a" };
  await expect(call(name, args, { signal: AbortSignal.abort() })).rejects.toThrow(/abort/);
  expect(await call("read", { path: "a" })).toBe("a");
});
