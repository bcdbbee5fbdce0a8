const LIMIT_MS = 2000;

let context: { work?: () => void } | undefined;

/** Runs synchronous work, and says whether it finished in time. */
export type TimeLimit = (work: () => void) => boolean;

/** A pattern can backtrack for years, and only the engine can interrupt it. Each run starts a thread: batch the work. */
export async function loadTimeLimit(): Promise<TimeLimit> {
  const { createContext, Script } = await import("node:vm");
  context ??= createContext();
  const sandbox = context;
  const script = new Script("work()");
  return (work) => {
    sandbox.work = work;
    try {
      script.runInContext(sandbox, { timeout: LIMIT_MS });
      return true;
    } catch (error) {
      if ((error as { code?: string }).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return false;
      throw error;
    } finally {
      sandbox.work = undefined;
    }
  };
}
