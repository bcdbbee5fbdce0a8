import type { ExecutionError } from "./errors.js";
import type { FileSystem } from "./file-system.js";
import type { Result } from "./result.js";

/** How to run a command. */
export interface ExecOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Receives standard output and standard error together, as they come. */
  onOutput?: (text: string) => void;
}

/** Runs commands in the working directory. Its method never throws. */
export interface Shell {
  /**
   * Runs a command with empty input, and returns when the shell exits, even if it left children behind.
   * A timeout or an abort ends the command and all that it started.
   * `spawn_failed` promises that nothing ran; any other failure of the shell itself is `exec_failed`.
   */
  exec(command: string, options?: ExecOptions): Promise<Result<{ exitCode: number }, ExecutionError>>;
}

/** All that the built-in tools touch. */
export interface ExecutionEnv extends FileSystem, Shell {}
