import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, open, readAll } from "./fixtures.js";

/** Starts child.mjs, under `wrapper` if one is given. */
export function start(role, kind, place, id = "s", wrapper = []) {
  const script = fileURLToPath(new URL("child.mjs", import.meta.url));
  const [command, ...args] = [...wrapper, process.execPath, "--expose-gc", script, role, kind, place, id];
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const said = [];
  const lines = createInterface(child.stdout).on("line", (line) => said.push(JSON.parse(line)));
  return { child, said, spoke: once(lines, "line"), ended: once(child, "close").then(([status]) => status) };
}

/** What every store that processes share must do. */
export function testAcrossProcesses(kind, storageAt, makePlace) {
  test("eight processes that create one store together all finish their own sessions", async () => {
    const place = await makePlace();
    const racers = Array.from({ length: 8 }, (_, at) => start("race", kind, place, `s${at}`));
    await Promise.all(racers.map((racer) => racer.spoke));
    for (const { child } of racers) child.stdin.end();
    await Promise.all(racers.map((racer) => racer.ended));
    expect(racers.map(({ said }) => said.at(-1))).toEqual(Array(8).fill({ end: 300 }));
    for (let at = 0; at < 8; at++) expect(await readAll(await open(storageAt(place), `s${at}`))).toHaveLength(300);
  });

  test("of four processes that ask for one session, one gets it until it is killed", async () => {
    const place = await makePlace();
    const rivals = Array.from({ length: 4 }, () => start("hold", kind, place));
    await Promise.all(rivals.map((rival) => rival.spoke));
    const answers = rivals.map(({ said }) => said[0].code ?? said[0]);
    expect(answers.toSorted()).toEqual(["holding", "session_locked", "session_locked", "session_locked"]);
    expect(await storageAt(place).delete("s")).toMatchObject(failure("session_locked"));
    const holder = rivals[answers.indexOf("holding")];
    holder.child.kill("SIGKILL");
    await holder.ended;
    unwrap(await append(await reopen(kind, storageAt(place)), 0));
  });

  test("a writer killed in full flow loses no acknowledged batch and leaves no part of one", async () => {
    const place = await makePlace();
    const writer = start("flood", kind, place);
    await writer.spoke;
    const reader = await open(storageAt(place), "s", { readOnly: true });
    while (writer.said.length < 120) {
      expect(unwrap(await reader.read({ limit: 1, reverse: true }))[0].seq % 3).toBe(0);
      await new Promise(setImmediate);
    }
    writer.child.kill("SIGKILL");
    await writer.ended;
    const next = await reopen(kind, storageAt(place));
    const { length } = await readAll(next);
    expect([0, 3]).toContain(length - writer.said.at(-1).end);
    expect(Array.from(unwrap(await next.latest("k/")), ({ seq }) => length - seq).sort()).toEqual([0, 1, 2]);
    unwrap(await append(next, length));
  });
}

/** A file's lock is free as soon as its process has ended. A server takes a moment to notice. */
const reopen = (kind, storage) => (kind === "postgres" ? vi.waitFor(() => open(storage), 20_000) : open(storage));
