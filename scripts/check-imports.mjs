// Imports point inward. Each folder of src may import itself and what is listed for it here.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";

const RULES = [
  { from: "core/ports/", may: [], packages: [] },
  { from: "core/", may: ["hooks/dispatch", "hooks/types"], packages: ["@cfworker/json-schema"] },
  { from: "hooks/", may: ["core/"], packages: [] },
  // Tracing is an extension, so it knows the harness's types. It loads none of its code.
  { from: "adapters/otel/", may: ["core/ports/"], types: ["core/", "hooks/", "entry/"] },
  { from: "adapters/", may: ["core/ports/"] },
  { from: "tools/", may: ["core/ports/"] },
  { from: "agent/", may: ["entry/", "core/", "adapters/models/get-model"] },
  { from: "cli/", may: ["entry/"] },
  { from: "rpc/", may: ["entry/", "core/ports/"] },
  { from: "worker/", may: ["entry/", "core/"] },
  { from: "testing/", may: ["entry/", "core/"] },
  { from: "entry/", may: [""] },
];

function isAllowed(rule, file, text, { fileName: target, pos }) {
  if (!target.startsWith(".")) return rule.packages?.includes(target) ?? true;
  const path = posix.join(posix.dirname(file), target);
  const typeOnly = text.startsWith("import type", text.lastIndexOf("import ", pos));
  const allowed = [rule.from, "../package.json", ...rule.may, ...(typeOnly ? (rule.types ?? []) : [])];
  return allowed.some((prefix) => path.startsWith(prefix));
}

const problems = [];
for (const found of readdirSync("src", { recursive: true })) {
  const file = found.replaceAll("\\", "/");
  if (!file.endsWith(".ts")) continue;
  const text = readFileSync(`src/${file}`, "utf8");
  const rule = RULES.find(({ from }) => file.startsWith(from));
  if (!rule) problems.push(`src/${file} is in no folder that has a rule.`);
  for (const imported of rule ? ts.preProcessFile(text).importedFiles : []) {
    if (!isAllowed(rule, file, text, imported)) problems.push(`src/${file} may not import ${imported.fileName}.`);
  }
}
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
