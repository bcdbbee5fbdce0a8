interface LocalStorage {
  run<T>(owner: object, work: () => T): T;
  getStore(): object | undefined;
  disable(): void;
}

// Only the runtime can tell which code runs inside a step. A browser cannot, and there the answer is always no.
const runtime = globalThis as { process?: { getBuiltinModule?(name: string): unknown } };
let storage: LocalStorage | undefined;
let stepsInFlight = 0;

/** Runs a step's function so that `isInsideStep` knows of it. Tracking slows every promise, so it ends with the last step. */
export async function runAsStep<T>(owner: object, work: () => T): Promise<Awaited<T>> {
  const hooks = runtime.process?.getBuiltinModule?.("node:async_hooks") as
    | { AsyncLocalStorage: new () => LocalStorage }
    | undefined;
  storage ??= hooks && new hooks.AsyncLocalStorage();
  stepsInFlight++;
  try {
    return await (storage ? storage.run(owner, work) : work());
  } finally {
    if (--stepsInFlight === 0) storage?.disable();
  }
}

/** Whether the calling code was started by a step of this owner. */
export const isInsideStep = (owner: object) => storage?.getStore() === owner;
