import { FileError, type FileSystem, type FileType, unwrap } from "../core/ports/index.js";
import { storeFiles } from "../core/ports/store-files.js";

/** Past this many, it is cheaper to learn that the store has no hard links than to ask about each file. */
const MANY_FILES = 1000;

/** Where the file tools may go, besides the working directory, and where they may not. */
export interface Boundaries {
  /** More directories that may be read but not changed, such as those of loaded skills. */
  readable?: readonly string[];
  /**
   * Absolute prefixes of more paths that are never opened or listed, besides the files of every store that this process
   * has opened. End a directory's with a slash.
   */
  hidden?: readonly string[];
}

/** Something that exists and may be opened. */
export interface Target {
  path: string;
  type: FileType;
  size: number;
}

/** The files that one tool call may touch. Every path that it gives out is real: absolute, and free of symlinks. */
export class Workspace {
  readonly #separator: string;
  #links?: Promise<Set<string>>;
  #checked = 0;

  /** Made anew for each call, since a command can move a symlink at any time. */
  static async open(files: FileSystem, { readable = [], hidden = [] }: Boundaries): Promise<Workspace> {
    const prefixes = await Promise.all(hidden.map((prefix) => realPrefixes(files, prefix)));
    return new Workspace(files, unwrap(await files.realPath(files.cwd)), readable, prefixes.flat());
  }

  private constructor(
    readonly files: FileSystem,
    readonly root: string,
    private readonly readable: readonly string[],
    private readonly hidden: readonly string[],
  ) {
    this.#separator = separatorOf(root);
  }

  /** What `path` leads to, if that may be read. */
  async forReading(path: string): Promise<Target> {
    const real = await this.#resolve(path);
    if (this.below(this.root, real) === undefined && !(await this.#isReadableOutside(real))) throw this.#outside(path);
    const { type, size, linkId } = unwrap(await this.files.stat(real));
    if (await this.#isHiddenLink(linkId)) throw storeFileError(path);
    return { path: real, type, size };
  }

  /** The real path of `path`, if that may be created or changed. */
  async forWriting(path: string): Promise<string> {
    const real = await this.#resolve(path);
    if (this.below(this.root, real) === undefined) throw this.#outside(path);
    const stats = await this.files.stat(real);
    if (stats.ok && (await this.#isHiddenLink(stats.value.linkId))) throw storeFileError(path);
    return real;
  }

  /** Whether a file among {@link children} may be opened: it is not a hard link to one of the store's files. */
  async mayOpen(path: string): Promise<boolean> {
    if (++this.#checked > MANY_FILES && (await this.#hiddenLinks()).size === 0) return true;
    return !(await this.#isHiddenLink(unwrap(await this.files.stat(path)).linkId));
  }

  /** A real directory's children in order of name, without the store's files. */
  async children(directory: string): Promise<{ name: string; path: string; type: FileType | "symlink" }[]> {
    return unwrap(await this.files.readDir(directory))
      .map(({ name, type }) => ({ name, type, path: this.join(directory, name) }))
      .filter(({ path }) => !this.#isHidden(path))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  join(directory: string, name: string): string {
    return directory.endsWith(this.#separator) ? directory + name : directory + this.#separator + name;
  }

  /** The way from `directory` down to `path`, with forward slashes, if there is one. */
  below(directory: string, path: string): string | undefined {
    if (path === directory) return "";
    const prefix = this.join(directory, "");
    if (!path.startsWith(prefix)) return undefined;
    const rest = path.slice(prefix.length);
    return this.#separator === "/" ? rest : rest.replaceAll("\\", "/");
  }

  /** A real path as the model should see it. */
  show(path: string): string {
    return this.below(this.root, path) ?? path;
  }

  async #resolve(path: string): Promise<string> {
    if (path === "~" || path.startsWith("~/")) {
      throw new FileError("invalid_path", `${path} starts with ~, which is not expanded. Give a path in ${this.root}.`);
    }
    const real = unwrap(await this.files.realPath(path));
    if (this.#isHidden(real)) throw storeFileError(path);
    return real;
  }

  async #isReadableOutside(real: string): Promise<boolean> {
    // Saved output is reached by its random name alone: other sessions use the same directory.
    if (this.files.tempDir && this.below(this.files.tempDir, real)) return true;
    const roots = await Promise.all(this.readable.map((root) => this.files.realPath(root)));
    return roots.some((root) => root.ok && this.below(root.value, real) !== undefined);
  }

  #isHidden(path: string): boolean {
    const ended = path + this.#separator;
    if (this.hidden.some((prefix) => ended.startsWith(prefix))) return true;
    for (const [prefix, owns] of storeFiles()) {
      if (ended.startsWith(prefix) && owns(ended.slice(prefix.length))) return true;
    }
    return false;
  }

  /** A hard link shows or changes a store's file just as its own name does. */
  async #isHiddenLink(linkId: string | undefined): Promise<boolean> {
    return linkId !== undefined && (await this.#hiddenLinks()).has(linkId);
  }

  #hiddenLinks(): Promise<Set<string>> {
    this.#links ??= this.#findHiddenLinks();
    return this.#links;
  }

  async #findHiddenLinks(): Promise<Set<string>> {
    const links = new Set<string>();
    const directories = new Set([...this.hidden, ...storeFiles().keys()].map(directoryOf));
    for (const directory of directories) {
      const children = await this.files.readDir(directory);
      for (const { name, type } of children.ok ? children.value : []) {
        const path = this.join(directory, name);
        if (!this.#isHidden(path)) continue;
        if (type === "directory") directories.add(path);
        const stats = await this.files.stat(path);
        if (stats.ok && stats.value.linkId !== undefined) links.add(stats.value.linkId);
      }
    }
    return links;
  }

  #outside(path: string): FileError {
    return new FileError("permission_denied", `${path} leads outside the working directory, ${this.root}.`);
  }
}

function storeFileError(path: string): FileError {
  return new FileError("permission_denied", `${path} belongs to the session store, which tools may not open.`);
}

function separatorOf(absolute: string): string {
  return absolute.startsWith("/") ? "/" : "\\";
}

/** Up to and including the last separator. */
function directoryOf(path: string): string {
  return path.replace(/[^/\\]*$/, "");
}

/** A prefix with its directory resolved, and, should it name a symlink, the prefix that it leads to as well. */
async function realPrefixes(files: FileSystem, prefix: string): Promise<string[]> {
  const directory = directoryOf(prefix);
  const name = prefix.slice(directory.length);
  const parent = unwrap(await files.realPath(directory));
  const beside = parent.replace(/[/\\]?$/, separatorOf(parent)) + name;
  return name ? [...new Set([beside, unwrap(await files.realPath(prefix))])] : [beside];
}

/** Refuses a directory, and a pipe or device, which could block for ever or never end. */
export function requireFile({ type }: Target, path: string): void {
  if (type === "directory") throw new FileError("not_a_file", `${path} is a directory. Use ls to list it.`);
  if (type === "other") throw new FileError("not_a_file", `${path} is a pipe, socket or device, not a regular file.`);
}
