import { linkSync, readdirSync, symlinkSync } from "node:fs";
import { expect, it, vi } from "vitest";
import { memoryEnv } from "../../src/adapters/env/memory.js";
import { nodeEnv } from "../../src/adapters/env/node.js";
import { jsonlStorage } from "../../src/adapters/storage/jsonl/storage.js";
import { sqliteStorage } from "../../src/adapters/storage/sqlite/storage.js";
import { ok, unwrap } from "../../src/core/ports/index.js";
import { open } from "../adapters/storage/fixtures.js";
import { caller, project } from "../support/project.js";

const FILE_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];
const argsFor = (path) => ({ path, content: "x", oldText: "secret", newText: "x", pattern: "secret" });

it.each(FILE_TOOLS)("%s stays inside the working directory", async (name) => {
  const { call, at, outer } = project({ "../project-2/a": "secret" });
  symlinkSync("../project-2", at("link"));
  symlinkSync("../project-2/new", at("dangling"));
  symlinkSync("dangling", at("chain"));
  for (const path of ["..", "../project-2/a", `${outer}/project-2/a`, "link/a", "link/x/y", "dangling", "chain"]) {
    await expect(call(name, argsFor(path)), path).rejects.toThrow("outside the working directory");
  }
  await expect(call(name, argsFor("~/a"))).rejects.toThrow("not expanded");
  expect(readdirSync(`${outer}/project-2`)).toEqual(["a"]);
});

it("follows no symlink while walking", async () => {
  const { call, at } = project({ "../other/a": "secret" });
  symlinkSync("../other", at("link"));
  symlinkSync("../other/a", at("file"));
  expect(await call("grep", { pattern: "secret" })).toBe("[No matches.]");
  expect(await call("find", { pattern: "*" })).toBe("file\nlink");
});

it("works in a directory that is reached by a symlink", async () => {
  const { outer, cwd } = project({ a: "text" });
  symlinkSync(cwd, `${outer}/alias`);
  expect(await caller(nodeEnv({ cwd: `${outer}/alias` }))("read", { path: `${outer}/alias/a` })).toBe("text");
});

it("reads but never changes a readable root", async () => {
  const { env, outer } = project({ "../skill/SKILL.md": "secret" });
  const call = caller(env, { readable: [`${outer}/skill`] });
  const path = `${outer}/skill/SKILL.md`;
  expect(await call("grep", argsFor(`${outer}/skill`))).toBe(`${path}:1:secret`);
  for (const name of ["write", "edit"]) await expect(call(name, argsFor(path))).rejects.toThrow("outside");
});

it("passes over a hard link to the store late in a long search", async () => {
  const files = Object.fromEntries(Array.from({ length: 1100 }, (_, n) => [`f${n}`, ""]));
  const env = memoryEnv({ files: { ...files, "/store/s.db": "secret", link: "secret" } });
  const stat = async (path) => (/s\.db|link/.test(path) ? ok({ type: "file", size: 6, linkId: "1" }) : env.stat(path));
  expect(await caller({ ...env, stat }, { hidden: ["/store/s.db"] })("grep", { pattern: "." })).toBe("[No matches.]");
});

it("never opens the store's files, under any name", async () => {
  const files = { "s.db": "secret", "s.db-wal": "secret", "logs/x/a.lock": "secret", "logs.md": "secret" };
  const { env, at, outer, cwd } = project(files);
  symlinkSync(cwd, `${outer}/alias`);
  symlinkSync("s.db", at("soft"));
  linkSync(at("s.db-wal"), at("hard"));
  linkSync(at("logs/x/a.lock"), at(".gitignore"));
  linkSync(at("logs.md"), at("harmless"));
  const readFile = vi.spyOn(env, "readFile");
  const call = caller(env, { hidden: [`${outer}/alias/s.db`, `${at("logs")}/`] });

  for (const name of FILE_TOOLS) {
    for (const path of ["s.db", "s.db-journal", "logs", "logs/x/a.lock", "soft", "hard", ".gitignore"]) {
      await expect(call(name, argsFor(path)), `${name} ${path}`).rejects.toThrow("session store");
    }
  }
  expect(await call("grep", { pattern: "secret" })).toBe("harmless:1:secret\nlogs.md:1:secret");
  expect(await call("ls")).toBe(".gitignore\nhard\nharmless\nlogs.md\nsoft@");
  expect(readFile.mock.calls.map(([path]) => path).sort()).toEqual([at("harmless"), at("logs.md")]);
});

it("avoids every store of the process with no option, even one opened after the tools were made", async () => {
  const { call, at, cwd } = project({ "agent.db.md": "secret" });
  for (const storage of [sqliteStorage(at("agent.db")), sqliteStorage(at("tenants/a.db")), jsonlStorage(cwd)]) {
    const items = [{ seq: 1, stream: "main", body: '"secret"' }];
    unwrap(await (await open(storage)).append(items, { expectedSeq: 0, sync: false }));
  }
  expect(await call("grep", { pattern: "secret" })).toBe("agent.db.md:1:secret");
  expect(await call("find", { pattern: "*" })).toBe("agent.db.md\ntenants/");
  await expect(call("write", argsFor("tenants/a.db-wal"))).rejects.toThrow("session store");
});
