import { execFile } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { storeFiles } from "../../../core/ports/store-files.js";
import { isWithin, passesThrough, realOrSame, stepsTo } from "./paths.js";
import type { Policy } from "./policy.js";
import { toolchainPaths, trustedPath } from "./toolchains.js";

/** Real paths that a command must not change, and those that it must not open. */
export interface Protected {
  readOnly: string[];
  hidden: string[];
}

/** What lies outside the working directory and may be read. */
export function readablePaths({ root, readable }: Policy): string[] {
  const wanted = [...toolchainPaths(root), ...readable.filter(existsSync), ...mainRepository(root)];
  const paths = [...new Set(wanted)].filter((path) => !passesThrough(root, path));
  return paths.filter((path) => !paths.some((other) => other !== path && isWithin(other, path)));
}

/** The `.git` that a linked worktree belongs to. A command can write such a link, so the repository must confirm it. */
function mainRepository(root: string): string[] {
  const linkIn = (file: string) => {
    if (!statSync(file).isFile()) throw new Error(`${file} is not a link.`);
    return realOrSame(resolve(dirname(file), readFileSync(file, "utf8").replace("gitdir:", "").trim()));
  };
  try {
    const own = linkIn(join(root, ".git"));
    const isConfirmed = !isWithin(root, own) && linkIn(join(own, "gitdir")) === join(root, ".git");
    return isConfirmed && basename(dirname(own)) === "worktrees" ? [dirname(dirname(own))] : [];
  } catch {
    return [];
  }
}

/** What needs protection now, as far as that is quick to learn. Throws if something cannot be protected. */
export function protectedPaths(policy: Policy, readable: readonly string[]): Protected {
  const { root } = policy;
  const named = [join(root, ".git"), ...policy.readOnly].filter(existsSync);
  const stores = [...storeFiles()].map(([prefix, owns]) => ({ prefix, owns, path: resolve(prefix) }));
  for (const step of [...named, ...policy.hidden, ...stores.map(({ path }) => path)].flatMap(stepsTo)) {
    if (isWithin(root, realOrSame(dirname(step))) && lstatSync(step, { throwIfNoEntry: false })?.isSymbolicLink())
      throw new Error(`${step} is a symlink, which a command could replace. Use what it leads to in its place.`);
  }

  const roots = [root, ...readable.map(realOrSame)];
  const isVisible = (path: string) => roots.some((visible) => isWithin(visible, path));
  const directories = [...policy.hidden, ...stores.flatMap(({ prefix, path }) => (prefix.endsWith("/") ? path : []))]
    .map(realOrSame)
    .filter((path) => isWithin(root, path) || (isVisible(path) && existsSync(path) && !isWithin(path, root)));
  if (directories.includes(root)) throw new Error(`${root} holds Belay's own files. Work in another directory.`);
  const isExposed = (path: string) => isVisible(path) && !directories.some((d) => d !== path && isWithin(d, path));

  const databases = stores.flatMap(({ prefix, owns, path }) => {
    const [directory, name] = [realOrSame(dirname(path)), basename(path)];
    if (prefix.endsWith("/") || !isExposed(join(directory, name)) || !existsSync(path)) return [];
    // A database reads files beside it that do not exist yet, such as its journal, and no mount can cover those.
    if (isWithin(root, directory))
      throw new Error(`The store ${path} is in the working directory, where a command could damage it. Move it out.`);
    const own = readdirSync(directory).filter((file) => file.startsWith(name) && owns(file.slice(name.length)));
    return own.map((file) => join(directory, file));
  });
  const sockets = (readFileSync("/proc/net/unix", "utf8").match(/(?<=\d )\/.*/g) ?? []).filter(isVisible);
  return {
    readOnly: named.map(realOrSame).filter((path) => isWithin(root, path)),
    hidden: [...new Set([...directories, ...databases, ...sockets.filter(isSocket)])].filter(isExposed).sort(),
  };
}

function isSocket(path: string): boolean {
  return existsSync(path) && realOrSame(path) === path && lstatSync(path).isSocket();
}

/** Adds what takes a search of the working directory: the `.git` of nested repositories, and every socket. */
export async function withNested({ root }: Policy, { readOnly, hidden }: Protected): Promise<Protected> {
  const tests = "-name node_modules -prune -o ( -name .git ! -type l -o -type s ) -print0 -prune".split(" ");
  const options = { env: { PATH: trustedPath(root).join(":") }, maxBuffer: Infinity };
  const output = await new Promise<string>((done, fail) =>
    // Status 1 is for a directory that this user cannot read.
    execFile("find", [root, "-mindepth", "1", ...tests], options, (error, text) =>
      error && error.code !== 1 ? fail(error) : done(text),
    ),
  );
  const found = output.split("\0").filter((path) => path && !hidden.some((other) => isWithin(other, path)));
  return {
    readOnly: [...new Set([...readOnly, ...found.filter((path) => basename(path) === ".git")])],
    hidden: [...hidden, ...found.filter(isSocket)],
  };
}

/** Bubblewrap's arguments for the file system. A later mount covers an earlier one. */
export function mountArguments({ cwd, root }: Policy, readable: string[], { readOnly, hidden }: Protected): string[] {
  // A mount point cannot be renamed, but a plain directory above it can, and another could then take its place.
  const parents = new Set([...readOnly, ...hidden].flatMap((path) => stepsTo(dirname(path))));
  const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isDirectory() === false;
  const hide = (path: string) =>
    isFile(path) ? ["--ro-bind", "/dev/null", path] : ["--tmpfs", path, "--remount-ro", path];
  // What is readable through a symlink is mounted under the link's name, and must be covered there.
  const namesOf = (path: string) => [
    ...(isWithin(root, path) ? [path] : []),
    ...readable.flatMap((name) => {
      const real = realOrSame(name);
      return isWithin(real, path) ? name + path.slice(real.length) : [];
    }),
  ];
  return [
    ...["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", homedir()],
    ...readable.flatMap((path) => ["--ro-bind", path, path]),
    ...[...new Set([root, ...parents])]
      .filter((path) => isWithin(root, path))
      .flatMap((path) => ["--bind", path, path]),
    ...readOnly.flatMap((path) => ["--ro-bind", path, path]),
    ...[...new Set(hidden.flatMap(namesOf))].flatMap(hide),
    ...([root, ...readable].some((path) => isWithin(path, cwd)) ? [] : ["--symlink", root, cwd]),
    ...["--remount-ro", "/", "--chdir", root],
  ];
}
