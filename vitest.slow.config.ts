import { defineConfig } from "vitest/config";
import config from "./vitest.config.js";

// The suites that start many processes, for which `npm test` has no time.
export default defineConfig({ ...config, test: { ...config.test, include: ["test/slow/**/*.test.ts"], exclude: [] } });
