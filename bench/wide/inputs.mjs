// The inputs that the cases share.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { AgentHarness, Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import { createJiti } from "jiti";

export const CLI = fileURLToPath(new URL("cli.js", import.meta.resolve("belay-harness")));
export const storeFile = (dir) => join(dir, "store.db");

/** The tests' loopback server, which checks each request as the provider would. Its own time is counted too. */
export async function providerServer(script) {
  return (await createJiti(import.meta.url).import("../../test/support/provider-server.ts")).providerServer(script);
}

export async function harnessOn(session, options) {
  const model = scriptedModel(() => "ok", { contextWindow: 200_000 });
  return (await AgentHarness.create({ session, model, compaction: false, ...options })).harness;
}

export const openHarness = async (dir, options, id = "s") =>
  harnessOn(await Session.open(sqliteStorage(storeFile(dir)), id), options);

/** Calls `work` at once with `count` session ids that no earlier measurement has used. */
export const times = (count, work) => Promise.all(Array.from({ length: count }, (_, n) => work(`${process.pid}-${n}`)));

/** Stores `size` empty sessions. */
export async function sessionsOf({ size, dir }) {
  const storage = sqliteStorage(storeFile(dir));
  await times(size, async (id) => (await Session.open(storage, id)).close());
}

/** Stores a session of `size` entries, of about 250 tokens for each call and its result. */
export async function sessionOf({ size, dir }) {
  let calls = 0;
  const model = scriptedModel(() => (++calls < size / 2 ? { toolCalls: [{ name: "look", args: { calls } }] } : "ok"));
  const look = {
    name: "look",
    description: "",
    parameters: {},
    readOnly: true,
    execute: () => "some text ".repeat(97),
  };
  const harness = await openHarness(dir, { model, tools: [look], budget: { turns: size } });
  await harness.prompt("go");
  await harness.close();
}

/** Stores a session of about `size` tokens. */
export const contextOf = ({ size, dir }) => sessionOf({ size: size / 125, dir });

function writeMany(size, pathOf, textOf) {
  for (let n = 0; n < size; n++) {
    mkdirSync(join(pathOf(n), ".."), { recursive: true });
    writeFileSync(pathOf(n), textOf(n));
  }
}

export const skillsOf = ({ size, dir }) =>
  writeMany(
    size,
    (n) => join(dir, "skills", `s${n}`, "SKILL.md"),
    (n) => `---\nname: s${n}\ndescription: >\n  Use when: task ${n}\n---\n${"A step.\n".repeat(500)}`,
  );

/** A tree of 1 KB files, of which only the last has "needle" in its name and its text. */
export const treeOf = ({ size, dir }) =>
  writeMany(
    size,
    (n) => join(dir, `a${n % 31}`, `b${n % 97}`, n === size - 1 ? "needle.ts" : `f${n}.ts`),
    (n) => `${"const hay = 1;\n".repeat(68)}${n === size - 1 ? "needle" : ""}\n`,
  );
