// Imports point one way, type imports included. A folder may import itself and what is listed for it, and no file may
// reach itself.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";

/** The core, from the bottom up. Each folder may import those before it. */
const CORE = `ports values prompt session compaction state hooks setup effects loop/model loop/tools loop lane transfer`
  .split(" ")
  .map((folder) => `core/${folder}/`)
  .concat("core/");

const FRONT_END = ["core/", "hooks/", "adapters/", "tools/", "agent/", "pool/"];

/** What each of the other folders may import. */
const MAY_IMPORT = {
  "hooks/": ["core/"],
  "adapters/otel/": ["core/"],
  "adapters/": ["core/ports/"],
  "tools/": ["core/ports/"],
  "testing/": ["core/", "adapters/storage/memory"],
  "agent/": ["core/", "hooks/", "adapters/", "tools/"],
  "pool/": FRONT_END,
  "rpc/": FRONT_END,
  "acp/": FRONT_END,
  "console/app/": ["console/", "core/", "pool/", "agent/ask-user"],
  "console/": ["core/", "pool/", "agent/ask-user", "http/without-context"],
  "http/": [...FRONT_END, "console/", "rpc/protocol/"],
  "cli/": [...FRONT_END, "acp/", "console/", "http/", "rpc/", "testing/"],
  "entry/": [""],
};

/** The only package that the core may load. It runs in a browser. */
const CORE_PACKAGES = ["@cfworker/json-schema"];

const layerOf = (file) => CORE.findIndex((folder) => file.startsWith(folder));

function isAllowed(file, target) {
  if (target === "../package.json") return true;
  if (layerOf(file) >= 0) return layerOf(target) >= 0 && layerOf(target) <= layerOf(file);
  const folder = Object.keys(MAY_IMPORT).find((name) => file.startsWith(name));
  return folder !== undefined && [folder, ...MAY_IMPORT[folder]].some((prefix) => target.startsWith(prefix));
}

const problems = [];
const imports = new Map();
for (const found of readdirSync("src", { recursive: true })) {
  const file = found.replaceAll("\\", "/");
  if (!/\.tsx?$/.test(file)) continue;
  const targets = [];
  for (const { fileName } of ts.preProcessFile(readFileSync(`src/${file}`, "utf8")).importedFiles) {
    const target = fileName.startsWith(".") && posix.join(posix.dirname(file), fileName);
    if (target) targets.push(target.replace(/\.js$/, ""));
    const allowed = target ? isAllowed(file, target) : layerOf(file) < 0 || CORE_PACKAGES.includes(fileName);
    if (!allowed) problems.push(`src/${file} may not import ${fileName}.`);
  }
  imports.set(file.replace(/\.tsx?$/, ""), targets);
}

const visited = new Set();
function findCycles(file, path) {
  if (path.includes(file)) problems.push(`A cycle: ${[...path.slice(path.indexOf(file)), file].join(" -> ")}`);
  if (visited.has(file)) return;
  visited.add(file);
  for (const target of imports.get(file) ?? []) findCycles(target, [...path, file]);
}
for (const file of imports.keys()) findCycles(file, []);

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
