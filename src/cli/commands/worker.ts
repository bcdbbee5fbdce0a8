import { memoryStorage } from "../../adapters/storage/memory.js";
import { storageOf } from "../../agent/places.js";
import { Session } from "../../core/session.js";
import { startWorker } from "../../pool/start.js";
import type { HarnessFactory } from "../../pool/worker-context.js";
import { equip } from "../agent.js";
import { EXIT, explain, UsageError } from "../errors.js";
import { loadFunction } from "../extensions.js";
import type { Options } from "../options.js";
import { note, printJson } from "../terminal.js";

interface WorkerOptions extends Options {
  app?: string;
  concurrency?: number;
  grace?: number;
  frozenAfter?: number;
}

const ms = (seconds: number | undefined) => seconds && seconds * 1000;

/** `belay worker`. */
export default async function worker(options: WorkerOptions): Promise<number> {
  const { store, app, concurrency, json } = options;
  if (store === undefined) throw new UsageError("A worker needs --store postgres://…, or BELAY_STORE.");
  const harness = await (app ? loadApp(app) : fromOptions(options));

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
  const running = await startWorker({
    store,
    harness,
    concurrency,
    frozenAfterMs: ms(options.frozenAfter),
    onProblem({ message, session }) {
      if (json) printJson({ type: "problem", session, message });
      else note(`belay: ${session === undefined ? "" : `Session ${JSON.stringify(session)}: `}${explain(message)}`);
    },
  });
  note("The worker is ready.", "dim");
  await signalled;
  note("Draining.", "dim");
  await running.stop({ graceMs: ms(options.grace) });
  return EXIT.completed;
}

function loadApp(file: string): Promise<HarnessFactory> {
  return loadFunction<HarnessFactory>(file, "application", "takes a session and gives its harness");
}

/** Tries the options on a session of its own first, so that a mistake stops the worker and fails nobody's run. */
async function fromOptions(options: Options): Promise<HarnessFactory> {
  const storage = await storageOf(options.store);
  const build = (session: Session) => equip(storage, session, options);
  await (await build(await Session.open(memoryStorage()))).harness.close();
  return build;
}
