import { promiseOf } from "../../effects/effects.js";
import type { Task } from "../../effects/task.js";
import {
  err,
  type ModelContext,
  type ModelDelta,
  type ModelFailure,
  type ModelNotice,
  messageOf,
  type Result,
} from "../../ports/index.js";

/** What a caller wants to hear of a request, and whether another will follow it. */
export interface Listening {
  onDelta?(delta: ModelDelta): void;
  onNotice?(notice: ModelNotice): void;
  lastAttempt?: boolean;
}

/** Calls a model, and gives up on it once it has been silent for `idleMs`. */
export function callModel<T>(
  task: Task,
  idleMs: number,
  call: (ctx: ModelContext) => Promise<Result<T, ModelFailure>>,
  { onDelta, onNotice, lastAttempt }: Listening = {},
): Promise<Result<T, ModelFailure>> {
  return new Promise((resolve) => {
    let heard = performance.now();
    const watch = () => {
      const left = heard + idleMs - performance.now();
      if (left > 0) timer = setTimeout(watch, left);
      else {
        resolve(err({ kind: "transient", message: `The model was silent for ${idleMs / 1000} seconds.` }));
        task.cancel();
      }
    };
    let timer = setTimeout(watch, idleMs);
    task.onEnd = () => clearTimeout(timer);
    const ctx = task.withSignal<ModelContext>({
      idleTimeoutMs: idleMs,
      lastAttempt,
      notify: (notice) => task.over || onNotice?.(notice),
      update(delta) {
        heard = performance.now();
        if (delta?.delta && !task.over) onDelta?.(delta);
      },
    });
    promiseOf(call, ctx).then(resolve, (thrown) => resolve(err({ kind: "fatal", message: messageOf(thrown) })));
  });
}
