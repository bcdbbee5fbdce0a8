import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { project } from "../support/project.js";

it("writes a file and its directories", async () => {
  const { call, at } = project();
  expect(await call("write", { path: "a/b/c", content: "é\r\n" })).toBe("Wrote 4 bytes to a/b/c.");
  expect(readFileSync(at("a/b/c"), "utf8")).toBe("é\r\n");
  await expect(call("write", { path: "a", content: "" })).rejects.toThrow("not a regular file");
  await expect(call("write", { path: "new/", content: "" })).rejects.toThrow("names a directory");
});
