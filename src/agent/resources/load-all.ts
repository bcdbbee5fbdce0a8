import { type FileSystem, messageOf } from "../../entry/core.js";
import { assertConfined, inBatches, type ResourceProblem, readText } from "./files.js";
import { type Pattern, type Source, search } from "./search.js";

/** How to find and read one kind of named resource. */
export interface Kind<T> extends Pattern {
  /** Throws if the file is unfit. */
  parse(text: string, path: string): Promise<T>;
}

/** Loads each file of a kind once. The first of a name wins, and every file that is left out is a problem. */
export async function loadAll<T extends { name: string }>(
  fs: FileSystem,
  sources: readonly Source[],
  kind: Kind<T>,
  keepDuplicates = false,
): Promise<{ items: T[]; problems: ResourceProblem[] }> {
  const items: T[] = [];
  const problems: ResourceProblem[] = [];
  const owners = new Map<string, string>();
  const seen = new Set<string>();
  const searches = await Promise.all(sources.map((source) => search(fs, source, kind)));
  for (const { files, roots, unsearched } of searches) {
    problems.push(...unsearched);
    const results = await inBatches(
      files,
      async (file): Promise<{ path: string; item: T } | ResourceProblem | undefined> => {
        const { path, real } = file;
        if (seen.has(real)) return undefined;
        try {
          if (roots) assertConfined(fs, file, roots);
          seen.add(real);
          return { path, item: await kind.parse(await readText(fs, real), path) };
        } catch (error) {
          return { path, message: messageOf(error) };
        }
      },
    );
    for (const result of results) {
      if (!result) continue;
      if ("message" in result) {
        problems.push(result);
        continue;
      }
      const { path, item } = result;
      if (owners.has(item.name) && !keepDuplicates) {
        const clash = `The ${kind.noun} "${item.name}" was already loaded from ${owners.get(item.name)}.`;
        problems.push({ path, message: `${clash} Rename one to have both.` });
      } else {
        owners.set(item.name, path);
        items.push(item);
      }
    }
  }
  return { items, problems };
}
