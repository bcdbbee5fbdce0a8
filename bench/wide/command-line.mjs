// Whole commands, from spawn to exit.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { CLI, contextOf, providerServer, sessionOf, sessionsOf, skillsOf, storeFile } from "./inputs.mjs";

async function belay(dir, ...args) {
  const env = { ...process.env, BELAY_STORE: `sqlite:${storeFile(dir)}` };
  const running = promisify(execFile)(process.execPath, [CLI, ...args], { cwd: dir, env, maxBuffer: 2 ** 30 });
  // `belay run` would wait for what may be piped in.
  running.child.stdin.end();
  return (await running).stdout;
}

const command = (sizes, prepare, args, check) => ({
  sizes,
  prepare,
  async measure({ size, dir, time }) {
    let out;
    const ms = await time(async () => {
      out = await belay(dir, ...args);
    });
    assert.ok(check(out, size, dir));
    return ms;
  },
});

const entries = [100, 10_000];

export default {
  "`belay run` (tokens)": {
    sizes: [1500, 150_000],
    prepare: contextOf,
    async measure({ dir, time }) {
      const { baseURL, close } = await providerServer(() => "ok");
      const model = ["--model", "openai-compatible/m", "--base-url", baseURL, "--context-window", "1000000"];
      const ms = await time(async () =>
        assert.equal(await belay(dir, "run", "go", "--session", "s", ...model), "ok\n"),
      );
      await close();
      return ms;
    },
  },
  "`belay skills` (skills)": command(
    [10, 1000],
    skillsOf,
    ["skills", "skills", "--json"],
    (out, size) => JSON.parse(out).skills.length === size,
  ),
  "`belay sessions` (sessions)": command(
    [100, 10_000],
    sessionsOf,
    ["sessions", "--json"],
    (out, size) => out.match(/"id"/g).length === size,
  ),
  "`belay show` (entries)": command(entries, sessionOf, ["show", "--session", "s"], (out) => out.includes("some text")),
  "`belay signal` (entries)": command(entries, sessionOf, ["signal", "parcel", "--session", "s"], () => true),
  "`belay export` (entries)": command(
    entries,
    sessionOf,
    ["export", "--session", "s"],
    (out, size) => out.split("\n").length > size,
  ),
  "`belay inspect` (entries)": command(
    entries,
    sessionOf,
    ["inspect", "--session", "s", "--out", "page.html"],
    (_, size, dir) => statSync(join(dir, "page.html")).size > size * 400,
  ),
};
