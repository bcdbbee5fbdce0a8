import { statSync } from "node:fs";
import { sqliteStorage } from "belay-harness/sqlite";
import { expect, test } from "vitest";
import { sandbox } from "../support/cli.js";
import { rig } from "../support/rig.js";

const INSPECT = ["inspect", "--store", "sqlite:s.db", "--session", "s"];

test("the page is private, and replaces an earlier page but no other file", async (context) => {
  const cli = sandbox(context, { "mine.html": "<!doctype html>" });
  await rig([], { store: sqliteStorage(cli.at("s.db")) }).open();
  for (const _ of [1, 2]) expect(await cli.run(INSPECT)).toMatchObject({ status: 0, stdout: "belay-s.html\n" });
  if (process.platform !== "win32") expect(statSync(cli.at("belay-s.html")).mode & 0o777).toBe(0o600);
  expect((await cli.run([...INSPECT, "--out", "mine.html"])).status).toBe(1);
  expect(cli.read("mine.html")).toBe("<!doctype html>");
});
