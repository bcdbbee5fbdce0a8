import { resolve } from "node:path";
import { type FileSystem, unwrap } from "../core/ports/index.js";
import type { CallInfo } from "../core/session/records.js";
import { applyEdit } from "../tools/apply-edit.js";
import { Workspace } from "../tools/workspace.js";

const LARGEST_COMPARED = 2 ** 20;

/** What a call would make of a file. `before` is null for a new file, and undefined for one that cannot be shown. */
export interface FileChange {
  path: string;
  before: string | null | undefined;
  after: string;
}

/** The change that a call of `write` or `edit` would make now. Undefined for any other call, or an edit that would fail. */
export async function fileChangeOf(files: FileSystem, { toolName, args }: CallInfo): Promise<FileChange | undefined> {
  const { path, content } = args;
  if (typeof path !== "string" || !["write", "edit"].includes(toolName)) return undefined;
  const present = await read(files, path).catch((error) => (error.code === "not_found" ? null : undefined));
  const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
  const change = (after: string) => ({ path: resolve(files.cwd, path), before: present && decode(present), after });
  if (toolName === "write") return typeof content === "string" ? change(content) : undefined;
  try {
    return present ? change(decode(applyEdit(present, { ...args, path }).bytes)) : undefined;
  } catch {
    return undefined;
  }
}

/** Within the bounds of the file tools: closing one of the store's files would release its lock. */
async function read(files: FileSystem, path: string): Promise<Uint8Array | undefined> {
  const file = await (await Workspace.open(files, {})).forReading(path);
  return file.type === "file" && file.size <= LARGEST_COMPARED ? unwrap(await files.readFile(file.path)) : undefined;
}
