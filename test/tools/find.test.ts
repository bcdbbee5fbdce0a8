import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { memoryEnv } from "../../src/adapters/env/memory.js";
import { caller, project } from "../support/project.js";

const empty = (paths) => Object.fromEntries(paths.split(" ").map((path) => [path, ""]));
const call = caller(memoryEnv({ files: empty("a.ts .b.ts src/c.ts src/lib/d.js src/e\nf.md app/(x)/[id].tsx") }));

it.each([
  ["*.ts", ".", ".b.ts a.ts src/c.ts"],
  ["./*.ts", ".", ".b.ts a.ts"],
  ["src/**/*.{js,ts}", ".", "src/c.ts src/lib/d.js"],
  ["lib/*", "src", "src/lib/d.js"],
  ["*/", "src", "src/lib/"],
  ["[!a].ts", ".", "src/c.ts"],
  ["app/(x)/[id].tsx", ".", "app/(x)/[id].tsx"],
  ["app/(x)/*", ".", "app/(x)/[id].tsx"],
  ["*.md", ".", '"src/e\\nf.md"'],
])("finds %s in %s", async (pattern, path, expected) => {
  expect(await call("find", { pattern, path })).toBe(expected.replaceAll(" ", "\n"));
});

it("explains a pattern that could never match", async () => {
  await expect(call("find", { pattern: "/workspace/*.ts" })).rejects.toThrow("Put that part in `path`");
});

it("ignores what Git ignores", async () => {
  const { call, cwd } = project({
    ...empty(
      "a.log A.LOG keep.log top build/x s/top s/b.log s/build/x s/build/y.log s/t/u.tmp u.tmp local ... d/a d/b",
    ),
    ".gitignore": "\uFEFF*.log\r\n\r\n# comment\r\n!keep.log\r\n/top\r\nbuild/\r\nd/*\r\n!d/b\r\n",
    "s/.gitignore": "!b.log\n!build/\n*.tmp",
    ".git/info/exclude": "local",
  });
  const git = (command) => String(execFileSync("git", command.split(" "), { cwd, stdio: "pipe" }));
  git("init");
  for (const path of [".", "s", "s/build"]) {
    const found = (await call("find", { pattern: "*", path })).split("\n").filter((line) => !line.endsWith("/"));
    const listed = git(`-c core.ignorecase=false ls-files --others --exclude-standard ${path}`);
    expect(found.sort()).toEqual(listed.trim().split("\n"));
  }
  expect(await call("find", { pattern: "*", path: "build" })).toBe("build/x");
});

it("is not held up by a .gitignore full of wildcards", async () => {
  const name = "a".repeat(100);
  const files = { ".gitignore": `${"*a".repeat(20)}*b\n${"**/a/".repeat(12)}b`, [`${"a/".repeat(40)}${name}`]: "" };
  expect(await caller(memoryEnv({ files }))("find", { pattern: "aa*" })).toContain(name);
});

it("stops walking on an abort", async () => {
  const env = memoryEnv({ files: empty("a/b/c") });
  const stop = new AbortController();
  const readDir = (path) => env.readDir(path).finally(() => stop.abort());
  await expect(caller({ ...env, readDir })("find", { pattern: "*" }, { signal: stop.signal })).rejects.toThrow("abort");
});
