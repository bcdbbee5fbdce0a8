import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const entry = (name: string) => fileURLToPath(new URL(`src/entry/${name}.ts`, import.meta.url));

export default defineConfig({
  // Tests import the package by name, as users do.
  resolve: {
    alias: [
      { find: /^belay-harness$/, replacement: entry("index") },
      { find: /^belay-harness\/(.*)$/, replacement: entry("$1") },
    ],
  },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/slow/**"],
    globalSetup: "test/support/temp-root.ts",
    testTimeout: 30_000,
    hookTimeout: 60_000,
    maxWorkers: "100%",
  },
});
