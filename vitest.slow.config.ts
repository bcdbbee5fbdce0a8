import { defineConfig } from "vitest/config";
import { base } from "./vitest.config.js";

// The suites that start many processes, for which `npm test` has no time.
export default defineConfig({ ...base, test: { ...base.test, include: ["test/slow/**/*.test.ts"] } });
