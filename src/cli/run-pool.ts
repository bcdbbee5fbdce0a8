import { memoryStorage } from "../adapters/storage/memory.js";
import { storageOf } from "../agent/places.js";
import type { Storage } from "../core/ports/index.js";
import { Session } from "../core/session.js";
import type { HarnessFactory } from "../pool/hold.js";
import type { Pool } from "../pool/pool.js";
import { startPool } from "../pool/start.js";
import { equip } from "./agent.js";
import type { POOL } from "./command-options.js";
import { EXIT, explain } from "./errors.js";
import { loadFunction } from "./extensions.js";
import type { Options, ValuesOf } from "./options.js";
import { note, printJson } from "./terminal.js";

/** The options of a command that runs a pool. */
export type PoolOptions = Options & ValuesOf<typeof POOL>;

const ms = (seconds: number | undefined) => seconds && seconds * 1000;

/** Runs the store's pool until a signal comes. `open` puts it to use, and may give something to close before the pool. */
export async function runPool(
  options: PoolOptions,
  open: (pool: Pool) => Promise<{ close(): unknown } | undefined>,
): Promise<number> {
  const { store, app, concurrency, json } = options;
  const storage = await storageOf(store);
  const harness = await (app ? loadApp(app) : fromOptions(storage, options));

  const signalled = new Promise<void>((resolve) => {
    let draining = false;
    const drain = () => {
      // Leaving at once is as safe as a crash.
      if (draining) process.exit(EXIT.aborted);
      draining = true;
      resolve();
    };
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, drain);
  });
  const running = await startPool({
    store: store ?? storage,
    harness,
    // Each session starts its own MCP servers.
    concurrency: concurrency ?? (options.mcp ? 20 : 1000),
    frozenAfterMs: ms(options.frozenAfter),
    onProblem({ message, session }) {
      if (json) printJson({ type: "problem", session, message });
      else note(`belay: ${session === undefined ? "" : `Session ${JSON.stringify(session)}: `}${explain(message)}`);
    },
  });
  try {
    const opened = await open(running);
    await signalled;
    note("Draining.", "dim");
    await opened?.close();
  } finally {
    await running.close({ graceMs: ms(options.grace) });
  }
  return EXIT.completed;
}

function loadApp(file: string): Promise<HarnessFactory> {
  return loadFunction<HarnessFactory>(file, "application", "takes a session and gives its harness");
}

/** Tries the options on a session of its own first, so that a mistake stops the worker and fails nobody's run. */
async function fromOptions(storage: Storage, options: Options): Promise<HarnessFactory> {
  const build = (session: Session) => equip(storage, session, options);
  await (await build(await Session.open(memoryStorage()))).harness.close();
  return build;
}
