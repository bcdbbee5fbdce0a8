import { nameOf } from "../models.js";
import { AgentHarnessError, type Model } from "../ports/index.js";
import type { Runtime } from "../runtime.js";
import type { Budget } from "../session/records.js";
import { tokensOf } from "../usage.js";
import type { Drive } from "./drive.js";
import { GaveUp, Suspended } from "./interruptions.js";
import type { Operation } from "./state.js";

const DEFAULT_TURNS = 200;

/** The limits of an operation: its own, over today's harness's, over those of the harness that accepted it. */
export function budgetOf(runtime: Runtime, { intent, budget }: Operation): Budget {
  // A subagent answers to the budgets above it.
  if (intent.kind === "run" && intent.parentLane !== undefined) return {};
  return { turns: DEFAULT_TURNS, ...(intent.kind === "run" && intent.budget), ...runtime.options.budget, ...budget };
}

/** The refusal of a dollar budget that could not be kept, if it could not. */
export async function unpriced(runtime: Runtime, budget: Budget, model: Model, spent: number | null = 0) {
  if (budget.dollars === undefined || budget.dollars === Number.MAX_SAFE_INTEGER) return undefined;
  if (spent !== null && (await runtime.models.describe(model)).priced) return undefined;
  const unknown = spent === null ? "part of this run" : nameOf(model);
  const advice = "Give the model a price, or budget in tokens.";
  return new AgentHarnessError(
    "price_unknown",
    `A dollar budget cannot be kept: ${unknown} has no known price. ${advice}`,
  );
}

/** Suspends the run if it, or a run above it, has nothing left for another request. */
export async function checkBudgets(drive: Drive, model: Model): Promise<void> {
  for (let run: Drive | undefined = drive; run; run = run.parent) {
    const budget = budgetOf(drive.runtime, run.op);
    const { turns, summaryRequests = 0, usage } = run.op;
    const refusal = budget.dollars !== undefined && (await unpriced(drive.runtime, budget, model, usage.cost));
    if (refusal) throw new GaveUp(refusal);
    const reached = (spent: number, limit = Number.POSITIVE_INFINITY) => spent >= limit;
    if (
      reached(turns + summaryRequests, budget.turns) ||
      reached(tokensOf(usage), budget.tokens) ||
      reached(usage.cost ?? 0, budget.dollars)
    ) {
      throw new Suspended({ reason: "budget" });
    }
  }
}

/** Whether the run, or one above it, has a budget in tokens or dollars. */
export function isMetered(drive: Drive | undefined): boolean {
  if (!drive) return false;
  const { tokens, dollars } = budgetOf(drive.runtime, drive.op);
  return tokens !== undefined || dollars !== undefined || isMetered(drive.parent);
}
