// Builds, in clients/python/dist, a wheel for this platform that carries the server and the Node that runs this script.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative } from "node:path";

const root = join(import.meta.dirname, "..");
const client = join(root, "clients/python");
const manifestOf = (dir) => JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));

/** What is never loaded: types, source maps, the driver's C sources and objects, and other platforms' binaries. */
const UNUSED = [
  /\.(map|[cm]?ts|c|cc|cpp|h|hpp|o|a)$/,
  /^node_modules\/better-sqlite3\/(deps|src|build\/(?!Release(\/better_sqlite3\.node)?$))/,
  new RegExp(`/prebuilds/(?!${process.platform}-${process.arch})`),
  /\/node_modules\/\.|\.bare$/,
];

function refuse(message) {
  console.error(`${message} Run this with a build from https://nodejs.org.`);
  process.exit(1);
}

/** The running Node and its licence. A build that needs its distribution's libraries would not run elsewhere. */
function findNode() {
  const shared = Object.entries(process.config.variables).find(([name, on]) => name.startsWith("node_shared") && on);
  if (shared) refuse(`This Node was built with ${shared[0]}, so it cannot be carried alone.`);
  const binary = realpathSync(process.execPath);
  const places = ["LICENSE", "../LICENSE", "../share/doc/nodejs/LICENSE"].map((file) => join(dirname(binary), file));
  const licence = places.find(existsSync) ?? refuse(`There is no LICENSE beside ${binary}.`);
  return { binary, licence };
}

/** The folders of all the packages that the one in `dir` needs, as Node would find them. */
function dependenciesOf(dir, found = new Set()) {
  const { dependencies, optionalDependencies = {}, peerDependencies, peerDependenciesMeta } = manifestOf(dir);
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
    // Belay's own optional peers are wanted: they are what PostgreSQL, MCP and tracing need.
    if (dir !== root && peerDependenciesMeta?.[name]?.optional && !dependencies?.[name]) continue;
    let above = dir;
    while (above !== root && !existsSync(join(above, "node_modules", name))) above = dirname(above);
    const place = join(above, "node_modules", name);
    if (found.has(place) || (name in optionalDependencies && !existsSync(place))) continue;
    dependenciesOf(place, found.add(place));
  }
  return found;
}

const server = mkdtempSync(join(tmpdir(), "belay-wheel-"));
try {
  const { binary, licence } = findNode();
  cpSync(binary, join(server, process.platform === "win32" ? "node.exe" : "node"));
  cpSync(licence, join(server, "LICENSE-node"));
  const pathOf = (file) => relative(root, file).replaceAll("\\", "/");
  const filter = (file) => /^licen[cs]e/i.test(basename(file)) || !UNUSED.some((unused) => unused.test(pathOf(file)));
  const own = ["package.json", "LICENSE", "dist"].map((name) => join(root, name));
  for (const source of [...own, ...dependenciesOf(root)]) {
    cpSync(source, join(server, pathOf(source)), { recursive: true, dereference: true, filter });
  }
  rmSync(join(client, "dist"), { recursive: true, force: true });
  const pip = ["-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", "dist", "."];
  const env = { ...process.env, BELAY_WHEEL_SERVER: server };
  execFileSync(process.env.PYTHON ?? "python3", pip, { cwd: client, env, stdio: "inherit" });
} finally {
  rmSync(server, { recursive: true });
}
