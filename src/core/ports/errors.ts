/** The base of the six errors. `code` is stable; `message` is for people and may change. */
export abstract class BelayError<Code extends string = string> extends Error {
  readonly code: Code;

  constructor(code: Code, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** A {@link FileSystem} call failed. */
export class FileError extends BelayError<
  "not_found" | "not_a_file" | "not_a_directory" | "permission_denied" | "invalid_path" | "too_large" | "io_failed"
> {
  override readonly name = "FileError";
}

/** A {@link Shell} command could not run to its end. A non-zero exit status is not an error. */
export class ExecutionError extends BelayError<"spawn_failed" | "exec_failed" | "timeout" | "aborted"> {
  override readonly name = "ExecutionError";
}

/** A compaction was refused, or its summary could not be made. */
export class CompactionError extends BelayError<"nothing_to_compact" | "summary_failed" | "window_too_small"> {
  override readonly name = "CompactionError";
}

/** The summary of a branch could not be made. */
export class BranchSummaryError extends BelayError<"summary_failed"> {
  override readonly name = "BranchSummaryError";
}

/** A session or its storage refused a call. */
export class SessionError extends BelayError<
  | "session_locked"
  | "session_fenced"
  | "session_not_found"
  | "session_exists"
  | "session_closed"
  | "session_read_only"
  | "session_corrupt"
  | "entry_not_found"
  | "unsupported_format"
  | "not_a_store"
  | "invalid_argument"
  | "storage_failed"
> {
  override readonly name = "SessionError";
}

/** The harness refused a call, or a run failed. */
export class AgentHarnessError extends BelayError<
  | "invalid_argument"
  | "harness_closed"
  | "lane_busy"
  | "lane_idle"
  | "lane_exists"
  | "lane_not_found"
  | "id_conflict"
  | "approval_not_pending"
  | "call_not_uncertain"
  | "wait_not_open"
  | "requirement_missing"
  | "tool_missing"
  | "model_missing"
  | "skill_not_found"
  | "template_not_found"
  | "dependency_missing"
  | "price_unknown"
  | "hook_failed"
  | "provider_failed"
  | "attempts_exhausted"
  | "context_overflow"
  | "output_truncated"
  | "output_invalid"
  | "model_refused"
> {
  override readonly name = "AgentHarnessError";
}

/** The message of anything thrown. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
