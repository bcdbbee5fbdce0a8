import { type FileSystem, messageOf } from "../../core/ports/index.js";
import { inBatches, type ResourceProblem, readText } from "./files.js";
import { type Kind, type Source, search } from "./search.js";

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
  for (const { files, unsearched } of await Promise.all(sources.map((source) => search(fs, source, kind)))) {
    problems.push(...unsearched);
    const unseen = files.filter(({ real }) => !seen.has(real) && seen.add(real));
    const loads = await inBatches(unseen, async ({ path, real }) => {
      const parsing = readText(fs, real).then((text) => kind.parse(text, path));
      return { path, item: await parsing.catch(messageOf) };
    });
    for (const { path, item } of loads) {
      if (typeof item === "string") problems.push({ path, message: item });
      else if (owners.has(item.name) && !keepDuplicates) {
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
