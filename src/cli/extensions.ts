import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import type { Extension } from "../entry/index.js";
import { explain, UsageError } from "./errors.js";
import { reserveStdout } from "./terminal.js";

/** Loads JavaScript or TypeScript extensions. Wherever they lie, they can import this copy of Belay and its zod. */
export async function loadExtensions(files: readonly string[] = []): Promise<Extension[]> {
  if (files.length === 0) return [];
  reserveStdout();
  const { createJiti } = await import("jiti");
  // jiti's cache would be in a directory that other users can write to.
  const jiti = createJiti(import.meta.url, { fsCache: false, virtualModules: providedModules() });
  const extensions: Extension[] = [];
  for (const file of files) {
    if (!existsSync(file)) throw new UsageError(`The extension ${file} does not exist.`);
    const fail = (cause: unknown) => {
      throw new Error(`The extension ${file} failed to load: ${explain(cause)}`, { cause });
    };
    const extension = await jiti.import(resolve(file), { default: true }).catch(fail);
    if (typeof extension !== "function") fail("its default export must be a function that takes the harness.");
    extensions.push((harness) =>
      Promise.resolve(harness)
        .then(extension as Extension)
        .catch(fail),
    );
  }
  return extensions;
}

/** Getters, so that an extension pays only for what it imports. */
function providedModules(): Record<string, unknown> {
  const require = createRequire(import.meta.url);
  const entries = Object.keys(require("belay-harness/package.json").exports).map(
    (path) => `belay-harness${path.slice(1)}`,
  );
  const getters = [...entries, "zod"].map((name) => [name, { enumerable: true, get: () => require(name) }]);
  return Object.defineProperties({}, Object.fromEntries(getters));
}
