import { defineConfig } from "vitest/config";
import { base } from "./vitest.config.js";

// The suites that drive a real Chromium.
export default defineConfig({ ...base, test: { ...base.test, include: ["test/**/*.browser.ts"] } });
