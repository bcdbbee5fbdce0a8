import { checkFields } from "../../core/ports/check.js";
import { type ExecOptions, ExecutionError, err, FileError, messageOf, type Result } from "../../core/ports/index.js";

const PROBLEMS: Record<FileError["code"], string> = {
  not_found: "does not exist",
  not_a_file: "is not a regular file",
  not_a_directory: "is not a directory, or lies below a file",
  permission_denied: "cannot be accessed: permission denied",
  invalid_path: "is not a usable path: it is too long, holds a NUL or runs into a symlink loop",
  too_large: "is too large to read at once: read it in ranges",
  io_failed: "could not be read or written",
};

/** A {@link FileError} in the words that every environment uses. */
export function fileError(code: FileError["code"], path: string, cause?: Error): FileError {
  const detail = code === "io_failed" && cause ? `: ${cause.message}` : "";
  return new FileError(code, `${path} ${PROBLEMS[code]}${detail}.`, { cause });
}

type ExecResult = Result<{ exitCode: number }, ExecutionError>;

/** A command's result, unless it runs out of time or is aborted first. Then the signal that `run` was given fires. */
export function untilCutOff(
  { timeoutMs, signal }: ExecOptions,
  run: (cutOff: AbortSignal) => Promise<ExecResult>,
): Promise<ExecResult> {
  const cutOff = new AbortController();
  const stopped = new Promise<ExecResult>((resolve) => {
    cutOff.signal.addEventListener("abort", () => resolve(err(cutOff.signal.reason)));
  });
  const abort = () => cutOff.abort(abortedError());
  const expire = (ms: number) =>
    cutOff.abort(new ExecutionError("timeout", `The command timed out after ${ms / 1000} s.`));
  // A longer delay would overflow the timer, which then fires at once.
  const timer = timeoutMs === undefined ? undefined : setTimeout(expire, Math.min(timeoutMs, 2 ** 31 - 1), timeoutMs);
  signal?.addEventListener("abort", abort);
  if (signal?.aborted) abort();
  return Promise.race([stopped, run(cutOff.signal)]).finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  });
}

/** Why a command must not start, if its options say so. */
export function refusalOf(options: ExecOptions): Result<never, ExecutionError> | undefined {
  try {
    checkFields("exec", options, ["timeoutMs", "signal", "onOutput"]);
  } catch (cause) {
    return err(new ExecutionError("spawn_failed", messageOf(cause), { cause }));
  }
  return options.signal?.aborted ? err(abortedError()) : undefined;
}

function abortedError(): ExecutionError {
  return new ExecutionError("aborted", "The command was aborted.");
}
