import { type FileSystem, messageOf, unwrap } from "../../core/ports/index.js";
import { assertConfined, contains, inBatches, pathsOf, type ResourceProblem } from "./files.js";

/** A directory to load from. */
export interface Source {
  dir: string;
  /** A default location, which need not exist. */
  optional?: boolean;
  /** Whether its symlinks may lead anywhere. They may not in a project, which can be a stranger's. */
  trusted?: boolean;
}

/** How to find and read one kind of named resource. */
export interface Kind<T> {
  noun: string;
  fileName: RegExp;
  /** Whether to search subdirectories. */
  deep: boolean;
  /** Throws if the file is unfit. */
  parse(text: string, path: string): Promise<T>;
}

/** The absolute path that something was found at, and the one that this leads to. */
type Found = { path: string; real: string };

const MAX_DIRECTORIES = 50_000;
const SKIPPED = new Set(["node_modules", ".git"]);

/** The files of a kind in a source, the shallowest first and then by path. */
export async function search(fs: FileSystem, source: Source, kind: Kind<unknown>) {
  const { join, resolve } = pathsOf(fs);
  const top = resolve(fs.cwd, source.dir);
  const files: Found[] = [];
  const unsearched: ResourceProblem[] = [];
  let roots: string[] | undefined;
  const report = (path: string, error: unknown): [] => {
    unsearched.push({ path, message: messageOf(error) });
    return [];
  };

  async function subdirectories(dir: Found): Promise<Found[]> {
    const children = await fs.readDir(dir.real);
    if (!children.ok) return report(dir.path, children.error);
    const found: Found[] = [];
    for (const { name, type } of children.value) {
      const child = { path: join(dir.path, name), real: join(dir.real, name) };
      const matches = kind.fileName.test(name);
      if (!matches && (!kind.deep || SKIPPED.has(name))) continue;
      try {
        let isDirectory = type === "directory";
        if (type === "symlink") {
          const [real, stat] = await Promise.all([fs.realPath(child.real), fs.stat(child.real)]);
          if (!real.ok || !stat.ok) throw new Error("It is a symlink that leads nowhere. Mend or remove it.");
          [child.real, isDirectory] = [real.value, stat.value.type === "directory"];
          // A link to an ancestor is a loop, and following it could search the whole disk.
          if (isDirectory ? contains(fs, child.real, dir.real) : !matches) continue;
          if (roots) assertConfined(fs, child.real, roots, isDirectory);
        }
        if (!isDirectory && matches) files.push(child);
        else if (isDirectory && kind.deep) found.push(child);
      } catch (error) {
        report(child.path, error);
      }
    }
    return found;
  }

  try {
    const stat = await fs.stat(top);
    if (!stat.ok && (stat.error.code === "not_found" || stat.error.code === "not_a_directory")) {
      if (source.optional) return { files, unsearched };
      throw new Error("There is no such directory. Check its path.");
    }
    if (unwrap(stat).type !== "directory")
      throw new Error(`It is not a directory. Name the one with the ${kind.noun}.`);
    const real = unwrap(await fs.realPath(top));
    // Only a directory that the user named, outside the project, vouches for itself: any other may be the project's link.
    const vouches = !source.optional && !contains(fs, resolve(fs.cwd), top);
    if (!source.trusted) roots = [unwrap(await fs.realPath(fs.cwd)), ...(vouches ? [real] : [])];
    if (roots) assertConfined(fs, real, roots, true);
    const visited = new Set([real]);
    for (let level = [{ path: top, real }]; level.length > 0; ) {
      if (visited.size > MAX_DIRECTORIES) {
        throw new Error("It holds over 50,000 directories, and the deeper ones were not searched. Name a smaller one.");
      }
      const next = (await inBatches(level, subdirectories)).flat().sort(byPath);
      level = next.filter((dir) => !visited.has(dir.real) && visited.add(dir.real));
    }
  } catch (error) {
    report(top, error);
  }
  const depth = ({ path }: Found) => path.split(pathsOf(fs).sep).length;
  files.sort((a, b) => depth(a) - depth(b) || byPath(a, b));
  return { files, unsearched: unsearched.sort(byPath) };
}

/** By code unit, so that the system prompt is the same in every locale and stays cached. */
function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : 1;
}
