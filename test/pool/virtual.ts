import { err, memoryStorage, ok, SessionError, startPool } from "belay-harness";
import { onTestFinished, vi } from "vitest";
import { compileSchema } from "../../src/core/values/schema.js";

// The validator is loaded on first use, which `settle` could take for having nothing to do.
await compileSchema({}, "A schema").parse({});

const { setImmediate } = globalThis;
const forEver = () => new Promise(() => {});

/** A memory store in virtual time, whose pools can die as processes do. */
export function virtualWorld() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const storage = memoryStorage();
  let calls = 0;

  const world = {
    storage,
    problems: [],
    /** The sessions that are open for writing, with their handles. */
    writers: new Map(),
    /** Called before each append, which does not happen if it kills the pool. */
    beforeAppend() {},
    kill() {},
    /** Takes every lock from the pool, which lives on. */
    cutLocks() {
      for (const { lose } of world.writers.values()) lose();
    },

    /** Waits until the pool has done all that it can without time passing. */
    async settle() {
      for (let quiet = 0, seen = -1; quiet < 4; seen = calls, await new Promise(setImmediate)) {
        quiet = seen === calls ? quiet + 1 : 0;
      }
    },

    async pass(ms, stepMs = 1000) {
      await world.settle();
      for (let left = ms; left > 0; left -= stepMs) {
        vi.advanceTimersByTime(Math.min(left, stepMs));
        await world.settle();
      }
    },

    start(options) {
      let isDead = false;
      const guarded =
        (call) =>
        (...args) =>
          isDead ? forEver() : (++calls && call(...args)).then((result) => (isDead ? forEver() : result));
      world.kill = () => {
        isDead = true;
        for (const { close } of world.writers.values()) close();
        return forEver();
      };

      async function open(id, how) {
        const opened = await storage.open(id, how);
        if (!opened.ok) return opened;
        const handle = opened.value;
        let lost: SessionError | undefined;
        let onLost = (_error) => {};
        const close = () => {
          if (world.writers.get(id)?.close === close) world.writers.delete(id);
          return handle.close();
        };
        const lose = () => {
          lost = new SessionError("session_fenced", "The lock was lost.");
          onLost(lost);
          close();
        };
        if (isDead) close();
        else if (!how?.readOnly) world.writers.set(id, { close, lose });
        const append = guarded(async (...args) => (lost ? err(lost) : handle.append(...args)));
        return ok({
          append(...args) {
            if (!isDead) world.beforeAppend();
            return append(...args);
          },
          read: guarded((query) => handle.read(query)),
          latest: guarded((prefix) => handle.latest(prefix)),
          close: guarded(close),
          onLost(listener) {
            onLost = listener;
          },
        });
      }

      const store = { open: guarded(open) };
      for (const name of ["list", "catalogue", "delete"]) store[name] = storage[name] && guarded(storage[name]);
      return startPool({ store, onProblem: (problem) => world.problems.push(problem), ...options });
    },
  };
  return world;
}
