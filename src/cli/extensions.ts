import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, extname, parse, resolve } from "node:path";
import type { NamedExtension } from "../agent/requirements.js";
import type { Extension } from "../core/harness.js";
import { explain, UsageError } from "./errors.js";

/** Loads JavaScript or TypeScript extensions. */
export async function loadExtensions(files: readonly string[] = []): Promise<NamedExtension[]> {
  const extensions: NamedExtension[] = [];
  for (const file of files) {
    const extension = await loadFunction<Extension>(file, "extension", "takes the harness");
    const apply: Extension = (harness) => Promise.resolve(harness).then(extension).catch(failure("extension", file));
    // A program that gave the same function knows it by the function's name.
    Object.defineProperty(apply, "name", { value: extension.name });
    extensions.push(Object.assign(apply, { fileName: nameOfFile(file) }));
  }
  return extensions;
}

/** The same wherever the file lies, and whether or not it has been compiled. */
function nameOfFile(file: string): string {
  const { name } = parse(file);
  return name === "index" ? basename(dirname(resolve(file))) : name;
}

/** The function that a module exports by default. Wherever it lies, it can import this copy of Belay and its zod. */
export async function loadFunction<T>(file: string, what: string, duty: string): Promise<T> {
  if (!existsSync(file)) throw new UsageError(`The ${what} ${file} does not exist.`);
  const { createJiti } = await import("jiti");
  // jiti's cache would be in a directory that other users can write to.
  const jiti = createJiti(import.meta.url, { fsCache: false, virtualModules: providedModules() });
  const [filename, ext] = [resolve(file), extname(file).toLowerCase()];
  const load = async () => {
    if (file.endsWith(ext)) return jiti.import(filename);
    // Neither Node nor jiti knows a suffix in capitals.
    return jiti.evalModule(readFileSync(filename, "utf8"), { filename, ext, async: true, forceTranspile: true });
  };
  const loaded = (await load().catch(failure(what, file))) as { default?: unknown } | undefined;
  const found = loaded?.default ?? loaded;
  if (typeof found !== "function") failure(what, file)(`its default export must be a function that ${duty}.`);
  return found as T;
}

const failure = (what: string, file: string) => (cause: unknown) => {
  throw new Error(`The ${what} ${file} failed to load: ${explain(cause)}`, { cause });
};

/** Getters, so that an extension pays only for what it imports. */
function providedModules(): Record<string, unknown> {
  const require = createRequire(import.meta.url);
  const entries = Object.keys(require("belay-harness/package.json").exports).map(
    (path) => `belay-harness${path.slice(1)}`,
  );
  const getters = [...entries, "zod"].map((name) => [name, { enumerable: true, get: () => require(name) }]);
  return Object.defineProperties({}, Object.fromEntries(getters));
}
