import { check } from "../ports/check.js";
import { AgentHarnessError, type Model, type ModelInfo, type ModelRef } from "../ports/index.js";
import type { Journal } from "../state/journal.js";
import type { LaneOptions } from "./options.js";
import type { Profile } from "./toolbox.js";

export const refOf = ({ provider, id }: ModelRef): ModelRef => ({ provider, id });
export const nameOf = ({ provider, id }: ModelRef): string => `${provider}/${id}`;

/** The models that a harness can reach, and what it knows of them. */
export class Models {
  readonly #known = new Map<string, Model>();
  /** By lane and name, what `setModel` was given. Two lanes may use one model with different keys. */
  readonly #chosen = new Map<string, Model>();
  readonly #info = new WeakMap<Model, Promise<ModelInfo>>();
  readonly #find: ((ref: ModelRef) => Model | undefined) | undefined;

  constructor({ model, models = [] }: LaneOptions) {
    if (typeof models === "function") this.#find = models;
    else for (const other of models) this.#add(other, true);
    this.#add(model, true);
  }

  /** Makes a model the one that its name means on a lane. */
  choose(model: Model, lane: string): void {
    this.#add(model, false);
    this.#chosen.set(JSON.stringify([lane, nameOf(model)]), model);
  }

  /** A session stores only a model's name, so one name on two servers would send a history to the wrong one. */
  #add(model: Model, replace: boolean): void {
    const known = this.#known.get(nameOf(model));
    check(
      !known || known.server === model.server,
      `This harness has ${nameOf(model)} on another server already. Use another name for it, or another session.`,
    );
    if (replace || !known) this.#known.set(nameOf(model), model);
  }

  /** The model that a session names, or `model_missing`. */
  resolve(ref: ModelRef, lane: string): Model {
    const chosen = this.#chosen.size > 0 && this.#chosen.get(JSON.stringify([lane, nameOf(ref)]));
    if (chosen) return chosen;
    const model = this.#known.get(nameOf(ref)) ?? this.#find?.(refOf(ref));
    if (!model) {
      const advice = "Pass it in `models`, or choose another with setModel.";
      throw new AgentHarnessError("model_missing", `This session uses the model ${nameOf(ref)}. ${advice}`);
    }
    this.#known.set(nameOf(ref), model);
    return model;
  }

  /** The model of a lane: the one that its branch has chosen, counting a choice that waits to be written. */
  ofLane({ lane, state, context }: Journal, profile: Profile): Model {
    const choice = state.operation?.writes.findLast(({ entry }) => entry.type === "model_change")?.entry;
    const ref = choice?.type === "model_change" ? choice.model : context.settings.model;
    return ref ? this.resolve(ref, lane) : profile.model;
  }

  describe(model: Model): Promise<ModelInfo> {
    const info = this.#info.get(model) ?? lookUp(model);
    this.#info.set(model, info);
    return info;
  }

  /** Remembers the window that an overflow revealed. */
  learn(model: Model, contextWindow: number): void {
    this.#info.set(
      model,
      this.describe(model).then((info) => ({
        ...info,
        contextWindow: Math.min(contextWindow, info.contextWindow ?? contextWindow),
      })),
    );
  }
}

async function lookUp(model: Model): Promise<ModelInfo> {
  const found = await model.describe?.().catch(() => undefined);
  return { contextWindow: model.contextWindow ?? found?.contextWindow, priced: model.priced ?? found?.priced };
}
