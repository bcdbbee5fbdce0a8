import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
const bin = [
  ...versions.map((version) => join(DEBIAN, version, "bin")),
  ...(process.env.PATH ?? "").split(delimiter),
].find((dir) => existsSync(join(dir, "initdb")) && existsSync(join(dir, "postgres")));

/** For `describe.skipIf(skipPostgres)`. Never true in CI, where `startPostgres` fails instead. */
export const skipPostgres = !bin && process.env.CI !== "true";

/** Runs one statement on a connection of its own, and gives its rows. */
export async function sql(url, text, values = undefined) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Starts a throwaway PostgreSQL on loopback. Call `stop` when done. */
export async function startPostgres() {
  if (!bin) throw new Error("These tests need PostgreSQL. Install it, or put initdb and postgres on the PATH.");
  const dir = mkdtempSync(join(tmpdir(), "belay-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(dir, NOBODY, NOBODY);
  const options = { ...user, cwd: dir, env: { ...process.env, LC_ALL: "C" } };
  await promisify(execFile)(
    join(bin, "initdb"),
    ["-D", dir, "-U", "belay", "-A", "trust", "-E", "UTF8", "-N"],
    options,
  );

  const port = await freePort();
  const urlOf = (database) => `postgres://belay@127.0.0.1:${port}/${database}`;
  const settings = [`port=${port}`, "listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300"];
  let server: ChildProcess;
  let databases = 0;

  async function start() {
    const args = ["-D", dir, ...settings.flatMap((setting) => ["-c", setting])];
    server = spawn(join(bin, "postgres"), args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
    let log = "";
    await new Promise((resolve, reject) => {
      server.once("error", reject).once("exit", () => reject(new Error(`PostgreSQL did not start:\n${log}`)));
      server.stderr.on("data", (chunk) => {
        log = log.slice(-4000) + chunk;
        if (log.includes("ready to accept connections")) resolve(undefined);
      });
    });
  }

  async function halt(signal) {
    if (server.exitCode !== null || server.signalCode !== null) return;
    server.kill(signal);
    await once(server, "exit");
  }

  const abandon = () => server.kill("SIGQUIT");
  await start();
  process.once("exit", abandon);
  return {
    /** The URL of the database that is there from the start. */
    url: urlOf("postgres"),
    /** Makes an empty database and gives its URL. */
    async createDatabase() {
      const name = `test_${++databases}`;
      await sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    /** Drops every connection and starts again on the same port. With `crash`, the server gets no time to tidy up. */
    async restart({ crash = false } = {}) {
      await halt(crash ? "SIGQUIT" : "SIGINT");
      await start();
    },
    async stop() {
      process.off("exit", abandon);
      await halt("SIGQUIT");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}
