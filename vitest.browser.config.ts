import { defineConfig } from "vitest/config";
import config from "./vitest.config.js";

// The suites that drive a real Chromium.
export default defineConfig({ ...config, test: { ...config.test, include: ["test/**/*.browser.ts"] } });
