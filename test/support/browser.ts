// A real Chromium, from the PATH. Without one, tests that need it are skipped, except in CI.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((dir) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(dir, name)))
  .find((path) => existsSync(path));

/** For `describe.skipIf`. */
export const noBrowser = !executablePath && !process.env.CI;
if (noBrowser) console.warn("Skipping the browser tests: there is no chromium on the PATH.");

export function launchBrowser() {
  if (!executablePath) throw new Error("These tests need chromium on the PATH.");
  return chromium.launch({ executablePath });
}

/** Opens a page. `problems` gathers its errors, its dialogs, and any request but the one for the page itself. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage(options);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() !== url && problems.push(request.url()));
  await page.goto(url);
  return { page, problems };
}
