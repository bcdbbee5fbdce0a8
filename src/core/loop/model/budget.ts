import { GaveUp, Suspended } from "../../effects/interruptions.js";
import { AgentHarnessError, type Model, type ModelRef, type Usage } from "../../ports/index.js";
import type { Budget, StepKind } from "../../session/records.js";
import { type Models, nameOf, refOf } from "../../setup/models.js";
import type { Journal } from "../../state/journal.js";
import { type Operation, payerOf } from "../../state/state.js";
import { addUsage, noUsage, tokensOf } from "../../values/usage.js";

const DEFAULT_TURNS = 200;

/** The limits of an operation: its own, over today's harness's, over those of the harness that accepted it. */
export function budgetOf({ intent, budget }: Operation, ofHarness: Budget): Budget {
  // A subagent answers to the budgets above it.
  if (intent.kind === "run" && intent.parentLane !== undefined) return {};
  return { turns: DEFAULT_TURNS, ...("budget" in intent && intent.budget), ...ofHarness, ...budget };
}

/** The refusal of a dollar budget that could not be kept, if it could not. */
export async function unpriced(models: Models, budget: Budget, model: Model, spent: number | null = 0) {
  if (budget.dollars === undefined || budget.dollars === Number.MAX_SAFE_INTEGER) return undefined;
  if (spent !== null && (await models.describe(model)).priced) return undefined;
  const unknown = spent === null ? "part of this run" : nameOf(model);
  const advice = "Give the model a price, or budget in tokens.";
  return new AgentHarnessError(
    "price_unknown",
    `A dollar budget cannot be kept: ${unknown} has no known price. ${advice}`,
  );
}

const reached = (spent: number, limit = Number.POSITIVE_INFINITY) => spent >= limit;

/**
 * Holds an operation to its budget, and a subagent to that of the run above it. A background call, and a run that
 * answers one, share the budget of the run that made the call. That is kept in the state of the `root` lane.
 */
export class Meter {
  constructor(
    private readonly journal: Journal,
    private readonly root: Journal,
    private readonly models: Models,
    private readonly ofHarness: Budget,
    private readonly parent?: Meter,
  ) {}

  /** Whether the budget is in tokens or dollars. */
  get countsTokens(): boolean {
    if (this.parent) return this.parent.countsTokens;
    const { tokens, dollars } = this.#standing().budget;
    return tokens !== undefined || dollars !== undefined;
  }

  /** Suspends the operation if nothing is left for another request. */
  async check(model: Model): Promise<void> {
    if (this.parent) return this.parent.check(model);
    const { budget, turns, usage } = this.#standing();
    const refusal = budget.dollars !== undefined && (await unpriced(this.models, budget, model, usage.cost));
    if (refusal) throw new GaveUp(refusal);
    if (
      reached(turns, budget.turns) ||
      reached(tokensOf(usage), budget.tokens) ||
      reached(usage.cost ?? 0, budget.dollars)
    ) {
      throw new Suspended({ reason: "budget" });
    }
  }

  /** Announces what an attempt consumed, and charges it to every run above this one. */
  spend(step: StepKind, model: ModelRef, usage: Usage | undefined, turns: number): void {
    if (usage) this.journal.emit({ type: "usage", step, model: refOf(model), usage });
    if (!usage && turns === 0) return;
    let top: Meter = this;
    for (; top.parent; top = top.parent) {
      top.parent.journal.record({ type: "child_usage", callId: top.journal.op.runId, turns, usage });
    }
    const { intent } = top.journal.op;
    if (intent.kind === "call")
      this.root.addRecord({ type: "background_spent", causedBy: intent.causedBy, turns, usage });
  }

  /** The limits, and all that has been spent against them. */
  #standing(): { budget: Budget; turns: number; usage: Usage } {
    const { op } = this.journal;
    const { budgets, operation } = this.root.state;
    const shared = budgets.find(({ runId }) => runId === payerOf(op));
    const open = operation && payerOf(operation) === payerOf(op) ? operation : undefined;
    const usage = { ...(shared?.usage ?? noUsage()) };
    if (open) addUsage(usage, open.usage);
    return {
      budget: budgetOf(op, { ...this.ofHarness, ...shared?.budget, ...open?.budget }),
      turns: (shared?.turns ?? 0) + (open ? open.turns + open.summaryRequests : 0),
      usage,
    };
  }
}
