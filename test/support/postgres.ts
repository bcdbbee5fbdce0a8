import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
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

const bouncer = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((dir) => join(dir, "pgbouncer"))
  .find(existsSync);
export const skipPgBouncer = !bouncer && process.env.CI !== "true";

// Neither server runs as root.
const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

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
  let schemas = 0;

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
    /** The URL of an empty schema, which is much cheaper to make. With `format`, it holds that format's golden store. */
    async createSchema({ format = 0 } = {}) {
      const name = `store_${++schemas}`;
      const url = `${urlOf("postgres")}?application_name=${name}&options=-csearch_path%3D${name}`;
      const dump = format ? readFileSync(new URL(`../golden/format-${format}/postgres.sql`, import.meta.url)) : "";
      await sql(url, `CREATE SCHEMA ${name}; ${dump}`);
      return url;
    },
    /** Offers TLS from now on, with a self-signed certificate for 127.0.0.1. Gives the certificate's file. */
    async offerTls() {
      const request = "req -x509 -newkey ed25519 -nodes -keyout server.key -out server.crt -subj /CN=test";
      await promisify(execFile)("openssl", [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], options);
      await sql(urlOf("postgres"), "ALTER SYSTEM SET ssl = on");
      await sql(urlOf("postgres"), "SELECT pg_reload_conf()");
      while ((await sql(urlOf("postgres"), "SHOW ssl"))[0].ssl !== "on");
      return join(dir, "server.crt");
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

/** Starts PgBouncer before a database. Gives a URL for each of its modes, and `stop`. */
export async function startPgBouncer(url) {
  if (!bouncer) throw new Error("This test needs PgBouncer. Install it, or put pgbouncer on the PATH.");
  const dir = mkdtempSync(join(tmpdir(), "belay-pgbouncer-"));
  if (user.uid) chownSync(dir, NOBODY, NOBODY);
  const [target, port] = [new URL(url), await freePort()];
  const server = `host=127.0.0.1 port=${target.port} dbname=${target.pathname.slice(1)} user=belay`;
  const databases = ["session", "transaction"].map((mode) => `${mode} = ${server} pool_mode=${mode}`);
  const settings = ["listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir =", "auth_type = any"];
  writeFileSync(join(dir, "pgbouncer.ini"), ["[databases]", ...databases, "[pgbouncer]", ...settings].join("\n"));
  const child = spawn(bouncer, ["pgbouncer.ini"], { ...user, cwd: dir, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  await new Promise((resolve, reject) => {
    child.once("error", reject).once("exit", () => reject(new Error(`PgBouncer did not start:\n${log}`)));
    child.stderr.on("data", (chunk) => {
      log += chunk;
      if (log.includes("process up")) resolve(undefined);
    });
  });
  return {
    session: `postgres://belay@127.0.0.1:${port}/session`,
    transaction: `postgres://belay@127.0.0.1:${port}/transaction`,
    stop() {
      child.kill("SIGKILL");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** A loopback proxy to a server that can stop passing bytes, as a network does, without closing anything. */
export async function startProxy(url) {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  /** During a stall, what is yet to be passed on. */
  let held: (() => void)[] | undefined;
  const pass = (action) => (held ? held.push(action) : action());
  const forward = (from, to) => {
    sockets.add(from);
    from.on("data", (chunk) => pass(() => to.write(chunk))).on("error", () => {});
    from.on("close", () => sockets.delete(from) && pass(() => to.end()));
  };
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    forward(client, server);
    forward(server, client);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  return {
    url: url.replace(`:${target.port}/`, `:${proxy.address().port}/`),
    stall() {
      held ??= [];
    },
    resume() {
      for (const action of held ?? []) action();
      held = undefined;
    },
    stop() {
      proxy.close();
      for (const socket of sockets) socket.destroy();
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
