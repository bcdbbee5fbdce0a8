import { lstatSync, mkdirSync } from "node:fs";
import { messageOf } from "../../../core/ports/index.js";
import type { Program, StartedProgram } from "../node-shell.js";
import { mountArguments, type Protected, protectedPaths, readablePaths, withNested } from "./mounts.js";
import type { Policy } from "./policy.js";
import { Sandbox } from "./sandbox.js";

interface Running {
  readable: string[];
  /** What it was made to protect. */
  covers: string;
  sandbox: Promise<Sandbox>;
}

/** For the whole process, so that a session which is opened again finds the server that it left running. */
const running = new Map<string, Running>();

/** Starts a program in the sandbox for this policy and these `passed` variables, which others must not get to read. */
export async function startSandboxed(policy: Policy, passed: object, program: Program): Promise<StartedProgram> {
  const sandbox = await sandboxFor(policy, JSON.stringify([policy, passed, process.env.PATH])).catch((cause) => {
    throw new Error(`the sandbox cannot be made. ${messageOf(cause)}`, { cause });
  });
  return sandbox.isRetired ? startSandboxed(policy, passed, program) : sandbox.start(program);
}

/** Mounts are fixed at the start, and fall away with a file that is replaced. Then another sandbox takes over. */
async function sandboxFor(policy: Policy, key: string): Promise<Sandbox> {
  const last = running.get(key);
  const readable = last?.readable ?? readablePaths(policy);
  const paths = protectedPaths(policy, readable);
  const covers = [policy.root, ...paths.readOnly, ...paths.hidden].map(identityOf).join("\0");
  if (last?.covers === covers) return last.sandbox;

  last?.sandbox.then((sandbox) => sandbox.retire()).catch(() => {});
  const forget = () => void (running.get(key) === next && running.delete(key));
  const next: Running = { readable, covers, sandbox: open(policy, readable, paths, forget) };
  next.sandbox.catch(forget);
  running.set(key, next);
  return next.sandbox;
}

function identityOf(path: string, index: number): string {
  // A hidden directory that is missing needs a place to be mounted, or a command could make it.
  if (index > 0 && !lstatSync(path, { throwIfNoEntry: false })) mkdirSync(path, { recursive: true, mode: 0o700 });
  const { ino, birthtimeMs } = lstatSync(path);
  return `${path} ${ino} ${birthtimeMs}`;
}

async function open(policy: Policy, readable: string[], paths: Protected, onRetired: () => void): Promise<Sandbox> {
  const mounts = mountArguments(policy, readable, await withNested(policy, paths));
  const sandbox = new Sandbox(policy.bwrap, [...(policy.network ? ["--share-net"] : []), ...mounts], onRetired);
  await sandbox.ready;
  return sandbox;
}
