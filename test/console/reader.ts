import { expect } from "vitest";

const PATIENCE = { timeout: 30_000, interval: 30 };

/** Expectations on what a page says, which wait, however busy the machine is, until they hold. */
export function reader(page) {
  const read = async (selector) =>
    (await page.locator(selector).allTextContents()).map((one) => one.replace(/\s+/g, " ").trim());
  return {
    texts: (selector) => expect.poll(() => read(selector), { ...PATIENCE, message: selector }),
    text: (selector) => expect.poll(async () => (await read(selector)).join("\n"), { ...PATIENCE, message: selector }),
  };
}
