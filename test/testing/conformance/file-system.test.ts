import { rmSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { memoryEnv } from "../../../src/adapters/env/memory.js";
import { err, FileError, ok, unwrap } from "../../../src/core/ports/index.js";
import { fileSystemConformance } from "../../../src/testing/conformance/file-system.js";
import { project } from "../../support/project.js";

describe.each([
  ["nodeEnv", () => project().env],
  ["memoryEnv", () => memoryEnv()],
])("%s", (_, make) => {
  for (const { name, run } of fileSystemConformance(make)) it(name, run);
});

it.each([
  ["ignores ranges", "reads a range", (env) => ({ readFile: (path) => env.readFile(path) })],
  ["throws", "returns not_found", (env) => ({ stat: async (path) => ok(unwrap(await env.stat(path))) })],
  ["has one error code", "returns not_found", () => ({ stat: async () => err(new FileError("io_failed", "")) })],
  [
    "treats bytes as text",
    "returns every byte",
    (env) => ({ writeFile: (path, data) => env.writeFile(path, Buffer.from(Buffer.from(data).toString())) }),
  ],
  [
    "empties a file before it writes",
    "never shows half",
    () => {
      const env = memoryEnv();
      const writeFile = (path, data) => env.writeFile(path, new Uint8Array()).then(() => env.writeFile(path, data));
      return { ...env, writeFile };
    },
  ],
  ["leaves dots in paths", "resolves dots", (env) => ({ realPath: async (path) => ok(`${env.cwd}/${path}`) })],
  ["leaves symlinks", "resolves symlinks", (env) => ({ realPath: async (path) => ok(resolve(env.cwd, path)) })],
  [
    "replaces a symlink",
    "writes through",
    (env) => ({
      writeFile(path, data) {
        rmSync(resolve(env.cwd, path), { force: true });
        return env.writeFile(path, data);
      },
    }),
  ],
  ["knows no hard links", "gives hard links", () => ({ stat: async () => ok({ type: "file", size: 4 }) })],
])("the kit fails an adapter that %s", async (_, check, fault) => {
  const { env } = project();
  const { run } = fileSystemConformance(() => ({ ...env, ...fault(env) })).find(({ name }) => name.startsWith(check));
  await expect(run()).rejects.toThrow();
});
