import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const entry = (name: string) => fileURLToPath(new URL(`src/entry/${name}.ts`, import.meta.url));

const TIMEOUTS = { testTimeout: 30_000, hookTimeout: 60_000 };

/** What every suite has. */
export const base = defineConfig({
  // Tests import the package by name, as users do.
  resolve: {
    alias: [
      { find: /^belay-harness$/, replacement: entry("index") },
      { find: /^belay-harness\/(.*)$/, replacement: entry("$1") },
    ],
  },
  test: { globalSetup: "test/support/temp-root.ts", ...TIMEOUTS, maxWorkers: "100%" },
});

/**
 * Most files share a process, since starting one and importing the source takes longer than their tests do.
 * These get their own, because they replace a module, a global or the clock.
 */
const ISOLATED = [
  "test/{pool,reliability,adapters/storage}/**/*.test.ts",
  "test/adapters/{env/node,models/options}.test.ts",
  "test/core/{guards,waiting}.test.ts",
  "test/tools/bash.test.ts",
];

function project(name: string, test: { include: string[]; exclude?: string[]; isolate: boolean }) {
  // These tests reach only loopback, and extra certificates would slow the start of each process.
  return { resolve: base.resolve, test: { ...TIMEOUTS, env: { NODE_EXTRA_CA_CERTS: "" }, name, ...test } };
}

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    // One more than there are cores, since a file often waits for a process or a timeout.
    maxWorkers: availableParallelism() + 1,
    projects: [
      project("isolated", { include: ISOLATED, isolate: true }),
      project("shared", { include: ["test/**/*.test.ts"], exclude: [...ISOLATED, "test/slow/**"], isolate: false }),
    ],
  },
});
