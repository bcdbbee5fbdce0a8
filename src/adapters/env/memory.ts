import { checkFields } from "../../core/ports/check.js";
import {
  type ExecOptions,
  type ExecutionEnv,
  ExecutionError,
  err,
  type FileError,
  messageOf,
  ok,
  type Result,
  unwrap,
} from "../../core/ports/index.js";
import { fileError, refusalOf, untilCutOff } from "./errors.js";

/** What a pretended command prints, and its exit status (default 0). A string is its output. */
export type CommandReply = string | { output?: string; exitCode?: number };

interface CommandContext {
  /** Fires on a timeout or an abort. */
  signal: AbortSignal;
  /** Gives output ahead of the reply. */
  print(text: string): void;
}

/** What a {@link memoryEnv} starts with. */
export interface MemoryEnvOptions {
  /** An absolute POSIX path. Default: `/workspace`. */
  cwd?: string;
  /** Contents by path, absolute or relative to `cwd`. */
  files?: Record<string, string | Uint8Array>;
  /** Replies by exact command. */
  commands?: Record<string, CommandReply>;
  /** Answers every other command. Without it, they exit with status 127. */
  exec?(command: string, context: CommandContext & { env: ExecutionEnv }): CommandReply | Promise<CommandReply>;
}

type Directory = Map<string, Directory | Uint8Array>;

/** Files in memory and a shell that gives the replies you script. It runs anywhere, a browser included. */
export function memoryEnv(options: MemoryEnvOptions = {}): ExecutionEnv {
  checkFields("memoryEnv", options, ["cwd", "files", "commands", "exec"]);
  const root: Directory = new Map();
  const cwd = `/${segmentsOf(options.cwd ?? "/workspace").join("/")}`;
  const split = (path: string) => segmentsOf(path.startsWith("/") ? path : `${cwd}/${path}`);

  function lookUp(path: string, names = split(path), create = false): Result<Directory | Uint8Array, FileError> {
    if (path.includes("\0")) return err(fileError("invalid_path", path));
    let node: Directory | Uint8Array | undefined = root;
    for (const name of names) {
      if (!(node instanceof Map)) return err(fileError("not_a_directory", path));
      if (create && !node.has(name)) node.set(name, new Map());
      node = node.get(name);
      if (!node) return err(fileError("not_found", path));
    }
    return ok(node);
  }

  function write(path: string, data: Uint8Array): Result<void, FileError> {
    const names = split(path);
    const name = names.pop();
    const parent = lookUp(path, names, true);
    if (!parent.ok) return parent;
    if (!(parent.value instanceof Map)) return err(fileError("not_a_directory", path));
    if (!name || parent.value.get(name) instanceof Map) return err(fileError("not_a_file", path));
    parent.value.set(name, new Uint8Array(data));
    return ok();
  }

  function replyTo(command: string, context: CommandContext) {
    if (options.commands && Object.hasOwn(options.commands, command)) return options.commands[command] ?? "";
    return options.exec?.(command, { env, ...context }) ?? { output: `${command}: command not found\n`, exitCode: 127 };
  }

  async function play(command: string, signal: AbortSignal, { onOutput }: ExecOptions) {
    const print = (text: string) => void (signal.aborted || onOutput?.(text));
    try {
      const reply = await replyTo(command, { signal, print });
      const { output, exitCode = 0 } = typeof reply === "string" ? { output: reply } : reply;
      if (output) print(output);
      return ok({ exitCode });
    } catch (cause) {
      return err(new ExecutionError("exec_failed", `The scripted command threw: ${messageOf(cause)}`, { cause }));
    }
  }

  const env: ExecutionEnv = {
    cwd,
    tempDir: "/tmp/belay",
    async readFile(path, range) {
      const node = lookUp(path);
      if (!node.ok) return node;
      if (node.value instanceof Map) return err(fileError("not_a_file", path));
      return ok(node.value.slice(range?.offset, range && range.offset + range.length));
    },
    writeFile: async (path, data) => write(path, data),
    async stat(path) {
      const node = lookUp(path);
      if (!node.ok) return node;
      return ok(node.value instanceof Map ? { type: "directory", size: 0 } : { type: "file", size: node.value.length });
    },
    async readDir(path) {
      const node = lookUp(path);
      if (!node.ok) return node;
      if (!(node.value instanceof Map)) return err(fileError("not_a_directory", path));
      return ok([...node.value].map(([name, child]) => ({ name, type: child instanceof Map ? "directory" : "file" })));
    },
    realPath: async (path) => ok(`/${split(path).join("/")}`),
    exec: async (command, how = {}) => refusalOf(how) ?? untilCutOff(how, (signal) => play(command, signal, how)),
  };

  unwrap(lookUp(cwd, split(cwd), true));
  for (const [path, data] of Object.entries(options.files ?? {})) {
    unwrap(write(path, typeof data === "string" ? new TextEncoder().encode(data) : data));
  }
  return env;
}

function segmentsOf(path: string): string[] {
  const names: string[] = [];
  for (const name of path.split("/")) {
    if (name === "..") names.pop();
    else if (name && name !== ".") names.push(name);
  }
  return names;
}
