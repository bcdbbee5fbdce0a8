// Whatever is done to a store's files, a later write is refused or the next process finds it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, existsSync, readdirSync, renameSync, rmSync, statSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import Database from "better-sqlite3";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { tempDir } from "../../adapters/storage/fixtures.js";

const RUNS = Number(process.env.INTERFERENCE_RUNS ?? 40);

/** Starts interference.mjs, and gives a function that has it carry out a command. */
function actor(kind) {
  const script = join(import.meta.dirname, "interference.mjs");
  const child = spawn(process.execPath, [script, kind], { stdio: ["pipe", "pipe", "inherit"] });
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  const ask = async (command, at, args = {}) => {
    child.stdin.write(`${JSON.stringify({ command, at, ...args })}\n`);
    return JSON.parse((await answers.next()).value);
  };
  return Object.assign(ask, { kill: () => child.kill("SIGKILL") && once(child, "close") });
}

const pathsIn = (dir) => (existsSync(dir) ? readdirSync(dir, { recursive: true }).sort() : []);
const isFile = (path) => statSync(path, { throwIfNoEntry: false })?.isFile();

/** Each gets one of the store's files or directories, and the same one in an earlier copy of the store. */
const HARMS = {
  remove: (path) => rmSync(path, { recursive: true }),
  move: (path) => renameSync(path, join(tempDir(), "moved")),
  empty: (path) => isFile(path) && truncateSync(path),
  overwrite: (path, earlier) => isFile(path) && isFile(earlier) && copyFileSync(earlier, path),
  replace(path) {
    const copy = join(tempDir(), "copy");
    cpSync(path, copy, { recursive: true });
    rmSync(path, { recursive: true });
    renameSync(copy, path);
  },
};

describe.skipIf(process.platform === "win32").each(["sqlite", "jsonl"])("%s", (kind) => {
  let started: ReturnType<typeof actor>[] | undefined;
  /** Two writers and a reader. */
  const actors = () => (started ??= [actor(kind), actor(kind), actor(kind)]);
  afterAll(() => Promise.all(started?.map(({ kill }) => kill()) ?? []));
  const makePlace = () => join(tempDir(), "data", "store");

  test("writes are kept through a grep in the writer's process, a reader that comes and goes, and a kill", async () => {
    const [at, writer, reader] = [makePlace(), actor(kind), actors()[2]];
    expect(await writer("write", at, { id: "s", body: 0 })).toEqual({});
    for (const body of [1, 2, 3]) {
      await writer("grep", at);
      await reader("read", at, { id: "s" });
      // Any program that uses SQLite, not only Belay.
      if (kind === "sqlite") new Database(at).exec("SELECT * FROM sessions").close();
      expect(await writer("write", at, { id: "s", body })).toEqual({});
    }
    await writer.kill();
    expect(await reader("read", at, { id: "s" })).toEqual({ value: [0, 1, 2, 3] });
  });

  test("two writers lose nothing while each process reads the files without pause", async () => {
    const [at, [first, second, reader]] = [makePlace(), actors()];
    const count = 4 * RUNS;
    let flooding = true;
    const floods = Promise.all([first("flood", at, { id: "a", count }), second("flood", at, { id: "b", count })]);
    void floods.finally(() => (flooding = false));
    while (flooding) await reader("read", at, { id: "none" });
    expect(await floods).toEqual([{}, {}]);
    for (const id of ["a", "b"]) {
      const { value } = await reader("read", at, { id });
      expect(value.map(Number)).toEqual(Array.from({ length: count }, (_, body) => body));
    }
    await Promise.all([first("close", at, { id: "a" }), second("close", at, { id: "b" })]);
  }, 600_000);

  test("in any mix of acts, a write that is acknowledged is found, and only harm makes one fail", async () => {
    const [writer, id] = [fc.nat(1), fc.constantFrom("a", "b")];
    const step = fc.oneof(
      { weight: 8, arbitrary: fc.record({ act: fc.constant("write"), writer, id }) },
      { weight: 4, arbitrary: fc.record({ act: fc.constantFrom("grep", "close", "read", "copy"), writer, id }) },
      { weight: 1, arbitrary: fc.record({ act: fc.constantFrom(...Object.keys(HARMS)), pick: fc.noBias(fc.nat(99)) }) },
    );
    let acknowledgedAfterHarm = 0;

    async function play(steps) {
      const [at, earlier] = [makePlace(), tempDir()];
      const dir = dirname(at);
      let kept = { a: [], b: [] };
      let harmed = false;
      // From a copy, because the next process may start after these have died, with nothing but the files.
      async function expectFound() {
        const copy = makePlace();
        cpSync(dir, dirname(copy), { recursive: true });
        for (const [id, bodies] of Object.entries(kept).filter(([, bodies]) => bodies.length > 0)) {
          const { value, error } = await actors()[2]("read", copy, { id });
          expect(value ?? error).toEqual(expect.arrayContaining(bodies));
        }
      }
      for (const [body, { act, writer, id, pick }] of steps.entries()) {
        if (act === "copy") {
          if (existsSync(dir)) cpSync(dir, earlier, { recursive: true });
        } else if (act in HARMS) {
          const names = existsSync(dir) ? [".", ...pathsIn(dir)] : [];
          const name = names[pick % names.length];
          if (name === undefined) continue;
          HARMS[act](join(dir, name), join(earlier, name));
          [kept, harmed] = [{ a: [], b: [] }, true];
        } else if (act === "write") {
          const { error } = await actors()[writer]("write", at, { id, body });
          if (error && !harmed) expect(error).toMatch(/^session_locked/);
          if (error) continue;
          kept[id].push(body);
          if (harmed) acknowledgedAfterHarm++;
          if (harmed) await expectFound();
        } else if (act === "read" || existsSync(dir)) await actors()[act === "read" ? 2 : writer](act, at, { id });
      }
      if (existsSync(dir)) await expectFound();
      for (const ask of actors()) for (const id of ["a", "b"]) await ask("close", at, { id });
      if (existsSync(dir)) await expectFound();
    }

    const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 25 }), play);
    await fc.assert(property, { seed: 1, numRuns: RUNS, endOnFailure: true });
    expect(acknowledgedAfterHarm).toBeGreaterThan(0);
  }, 600_000);
});
