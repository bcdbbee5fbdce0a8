import type { Ignore } from "ignore";
import type { FileType } from "../core/ports/index.js";
import { CHUNK_BYTES, decode } from "./bytes.js";
import type { Workspace } from "./workspace.js";

const BATCH = 1000;

/** Something that a walk came to. */
export interface Found {
  name: string;
  path: string;
  type: FileType | "symlink";
}

/** The rules of the `.gitignore` files above a place, the nearest first. */
type Rules = readonly { directory: string; ignore: Ignore }[];

/** Goes through a tree as Git would: it leaves out `.git` and what is ignored, and follows no symlink. */
export class Walk {
  /** How many files and directories could not be read. */
  unreadable = 0;

  constructor(
    private readonly workspace: Workspace,
    private readonly signal: AbortSignal,
  ) {}

  /** Everything below a real directory, in order of path, some at a time. */
  async *below(start: string): AsyncGenerator<Found[]> {
    const stack = await this.#enter(start, await this.#rulesAbove(start));
    let batch: Found[] = [];
    for (let next = stack.pop(); next; next = stack.pop()) {
      batch.push(next.found);
      if (next.found.type === "directory") {
        this.signal.throwIfAborted();
        const children = await this.#enter(next.found.path, next.rules).catch(() => void this.unreadable++);
        for (const child of children ?? []) stack.push(child);
      }
      if (batch.length === BATCH) {
        yield batch;
        batch = [];
      }
    }
    yield batch;
  }

  /** The children that are not ignored, last first. */
  async #enter(directory: string, outer: Rules): Promise<{ found: Found; rules: Rules }[]> {
    const children = await this.workspace.children(directory);
    let rules = await this.#reinclude(directory, outer);
    if (children.some(({ name }) => name === ".gitignore")) rules = await this.#withRulesOf(directory, rules);
    return children
      .filter(({ name, path, type }) => name !== ".git" && !this.#isIgnored(path, type === "directory", rules))
      .map((found) => ({ found, rules }))
      .reverse();
  }

  #isIgnored(path: string, isDirectory: boolean, rules: Rules): boolean {
    for (const { directory, ignore } of rules) {
      const { ignored, unignored } = ignore.test(this.workspace.below(directory, path) + (isDirectory ? "/" : ""));
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** When a nearer file brings back a directory that a farther one ignores, the farther one must stop hiding all of it. */
  async #reinclude(path: string, rules: Rules): Promise<Rules> {
    if (rules.length < 2) return rules;
    return Promise.all(
      rules.map(async ({ directory, ignore }) => {
        const way = `${this.workspace.below(directory, path)}/`;
        if (way === "/" || !ignore.ignores(way)) return { directory, ignore };
        return { directory, ignore: (await noRules()).add(ignore).add(`!/${way.replace(/[\\*?[]/g, "\\$&")}`) };
      }),
    );
  }

  /** The rules between the working directory and `start`. To search an ignored directory by name sets them aside. */
  async #rulesAbove(start: string): Promise<Rules> {
    let directory = this.workspace.root;
    const way = this.workspace.below(directory, start);
    if (way === undefined) return [];
    let rules = await this.#withRulesOf(directory, [], ".git/info/exclude");
    for (const name of way.split("/").filter(Boolean)) {
      rules = await this.#withRulesOf(directory, await this.#reinclude(directory, rules));
      directory = this.workspace.join(directory, name);
      if (this.#isIgnored(directory, true, rules)) rules = [];
    }
    return rules;
  }

  async #withRulesOf(directory: string, outer: Rules, name = ".gitignore"): Promise<Rules> {
    const file = await this.workspace.forReading(this.workspace.join(directory, name)).catch(() => undefined);
    if (file?.type !== "file") return outer;
    const bytes = await this.workspace.files.readFile(file.path, { offset: 0, length: CHUNK_BYTES });
    if (!bytes.ok) return outer;
    return [{ directory, ignore: (await noRules()).add(decode(bytes.value)) }, ...outer];
  }
}

async function noRules(): Promise<Ignore> {
  const { default: ignore } = await import("ignore");
  return ignore({ ignorecase: false, allowRelativePaths: true });
}
