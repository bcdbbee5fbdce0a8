import { promiseOf } from "../../effects/effects.js";
import type { Action } from "../../effects/gate.js";
import { Aborted, Suspended } from "../../effects/interruptions.js";
import type { Task } from "../../effects/task.js";
import { isToolError, messageOf, type Tool } from "../../ports/index.js";
import type { Settlement, StartedCall } from "../../session/facts.js";
import type { Suspension, ToolStart } from "../../session/records.js";
import { mergeSuspensions } from "../../state/wait.js";
import { type Answer, errorAnswer, toAnswer, toBlocks } from "../../values/input.js";
import { canonical } from "../../values/json.js";
import { inputOf, parseArguments } from "./arguments.js";
import { endChild } from "./delegate.js";
import { askRecover, identityOf, type PreparedCall, replayOf } from "./prepared.js";
import { storeResult } from "./result.js";
import { historyOf, RunningTool } from "./running.js";
import type { ToolScope } from "./scope.js";
import { UncertainStep } from "./steps.js";
import { closeWait } from "./waits.js";

const MAY_HAVE_RUN = "The call may have taken effect. Check what happened, and do not simply repeat it.";

/** Writes the intent, has the effect, and writes the result. */
export async function executeCall(scope: ToolScope, prepared: PreparedCall): Promise<void> {
  const { journal, effects } = scope;
  const { call, hold, settled } = prepared;
  // Whether an earlier start of this very call may have had its effect.
  const isReplay = call.started !== undefined && !settled;
  const repeated = prepared.earlier && scope.claims.get(prepared.earlier.callId);
  try {
    effects.assertActive();
    // Another repeat has just taken the earlier call's place, so the loop must decide about this one again.
    if (prepared.isListed && !repeated) return;
    const action = writeIntent(scope, prepared);
    const answer = await effects.perform(action, "signal", (task, injection) =>
      injection ? answerOf(injection.result) : runTool(scope, prepared, task),
    );
    if (isReplay) answer.notRun = false;
    if (answer.isError && !answer.notRun && journal.op.aborting) throw new Aborted(true);
    await endChild(scope, call);
    await conclude(scope, prepared, answer);
  } catch (thrown) {
    if (thrown instanceof Aborted && !thrown.started && !isReplay && call.started) {
      if (repeated && !scope.claims.get(repeated.callId)) scope.claims.markUncertain(repeated);
      restoreClaim(prepared);
      storeResult(scope, call, errorAnswer("Not run: the run was aborted."));
    }
    throw thrown;
  } finally {
    hold?.release();
  }
}

function writeIntent({ journal, claims }: ToolScope, prepared: PreparedCall): Action & { type: "tool_call" } {
  const { call, ready, hold, earlier, settled } = prepared;
  const identity = identityOf(prepared);
  const { callId, toolName, args, input, idempotencyKey } = identity;
  const readOnly = ready.tool.readOnly ? true : undefined;
  const intent: ToolStart = {
    effectiveArgs: args,
    input,
    replay: replayOf(ready.tool),
    readOnly,
  };
  const firstArgs =
    call.started?.firstArgs ?? (earlier && canonical(earlier.args) !== canonical(args) ? earlier.args : undefined);
  if (firstArgs) intent.firstArgs = firstArgs;
  if (hold) intent.onceKey = hold.key;
  if (idempotencyKey !== callId) intent.idempotencyKey = idempotencyKey;
  journal.record({ type: "tool_started", callId, toolName, ...intent });
  // A repeat takes over the steps of the earlier call, and with them whatever is uncertain about it.
  if (earlier && (settled || claims.get(earlier.callId)?.steps)) claims.forget(earlier.callId);
  hold?.write({ ...identity, lane: journal.lane });
  journal.emit({ type: "tool_start", callId, toolName, args });
  return { type: "tool_call", lane: journal.lane, callId, toolName, args, readOnly };
}

/** Runs the tool, for no longer than its `timeoutMs`. Rejects only with what concerns the whole run. */
function runTool(scope: ToolScope, prepared: PreparedCall, task: Task): Promise<Answer> {
  const { tool } = prepared.ready;
  return new Promise((resolve, reject) => {
    if (tool.timeoutMs !== undefined) {
      const timer = setTimeout(() => {
        const text = `The tool timed out after ${tool.timeoutMs} ms.`;
        resolve(tool.readOnly ? errorAnswer(text) : { ...errorAnswer(`${text} ${MAY_HAVE_RUN}`), uncertain: true });
        task.cancel();
      }, tool.timeoutMs);
      task.onEnd = () => clearTimeout(timer);
    }
    const running = new RunningTool(scope, prepared, task);
    let answer: Answer | undefined;
    running.whenAtRest(() => {
      if (task.over) return;
      try {
        resolve(answerAtRest(scope, prepared, running.stops, answer));
      } catch (stop) {
        reject(stop);
      }
      if (answer) return;
      task.over = true;
      task.cancel();
    });
    void promiseOf(() => tool.execute(prepared.parsed.value, running.context), undefined)
      .then(answerOf, (thrown) => answerOfThrow(tool, thrown))
      .then((given) => {
        answer = given;
        running.markReturned();
      });
  });
}

/** What a tool's start came to. Whatever stopped it wins over what it returned. */
function answerAtRest(scope: ToolScope, { call }: PreparedCall, stops: unknown[], answer: Answer | undefined): Answer {
  const suspensions = stops.flatMap((stop) => (stop instanceof Suspended ? stop.suspension : []));
  const stop = stops.find((other) => !(other instanceof Suspended));
  if (stop instanceof UncertainStep) return { ...errorAnswer(`${stop.message}\n${MAY_HAVE_RUN}`), uncertain: true };
  if (stop) throw stop instanceof Aborted ? new Aborted(true) : stop;
  // A tool may return without a wait that it began, but not without its subagent.
  const isOwnWait = ({ waiting }: Suspension) => waiting?.[0]?.callId === call.callId;
  if (answer && suspensions.every(isOwnWait)) return answer;
  if (!suspensions.some(isOwnWait)) closeWait(scope, call);
  throw new Suspended(mergeSuspensions(suspensions));
}

/** What a tool's throw means. Only the tool can know that nothing happened. */
function answerOfThrow(tool: Tool, thrown: unknown): Answer {
  const message = messageOf(thrown);
  if (isToolError(thrown)) return { ...errorAnswer(message), notRun: true };
  return replayOf(tool) !== "never"
    ? errorAnswer(message)
    : { ...errorAnswer(`${message}\n${MAY_HAVE_RUN}`), uncertain: true };
}

/** A tool that returned has had its effect, so what is wrong with its output must not invite a repeat. */
function answerOf(output: unknown): Answer {
  try {
    return toAnswer(output);
  } catch (problem) {
    return { ...errorAnswer(`The tool ran, but its result cannot be stored. ${messageOf(problem)}`), uncertain: true };
  }
}

/** Puts the `once` key back as it was before a start that had no effect. */
function restoreClaim({ hold, claim, settled }: PreparedCall): void {
  hold?.write(settled ? null : (claim ?? null));
}

/** Stores what the tool answered. */
async function conclude(scope: ToolScope, prepared: PreparedCall, given: Answer): Promise<void> {
  const { call, hold, earlier } = prepared;
  const succeeded = !given.isError && !given.uncertain;
  const isRead = call.started?.readOnly;
  const hasSteps = !succeeded && !isRead && (call.started?.replay === "steps" || prepared.history !== undefined);
  const history = hasSteps ? await historyOf(scope, prepared) : undefined;
  const answer = await afterTool(
    scope,
    prepared,
    call.started?.firstArgs ? await withInheritanceNote(prepared, given) : given,
  );
  const hadNoEffect = !history && (given.notRun || (!succeeded && isRead));
  // An error may have come after the effect, and a `once` key is worth too much to guess.
  const uncertain = !succeeded && !hadNoEffect && (given.uncertain || (hold !== undefined && !history));
  if (succeeded) hold?.write({ ...identityOf(prepared), content: answer.content });
  else if (hadNoEffect) restoreClaim(prepared);
  if (earlier && (succeeded || uncertain || history)) scope.claims.forget(earlier.callId);
  storeResult(scope, call, { ...answer, uncertain }, history);
}

/** Tells the model that part of the work was done earlier, with other arguments than it has now given. */
async function withInheritanceNote({ call, history }: PreparedCall, answer: Answer): Promise<Answer> {
  const first = call.started?.firstArgs;
  const steps = history ? (await history).inheritedSteps(call.callId) : [];
  if (steps.length === 0) return answer;
  const text = `An earlier call, with the arguments ${JSON.stringify(first)}, had already done these steps, which were not done again: ${steps.join(", ")}. The tool's result may not say so:\n`;
  return { ...answer, content: [...toBlocks(text), ...answer.content] };
}

/** Answers with the stored success of a `once` key, or with what an earlier start turned out to have done. */
export async function reuseResult(scope: ToolScope, prepared: PreparedCall): Promise<void> {
  const { call, parsed, hold, claim, settled } = prepared;
  const { callId, toolName, args, input, idempotencyKey } = (claim?.content ? claim : prepared.earlier) as StartedCall;
  const answer = claim?.content
    ? { content: claim.content }
    : await afterTool(scope, prepared, { content: settled?.content ?? [] });
  if (!claim?.content) hold?.write({ callId, toolName, args, input, idempotencyKey, content: answer.content });
  scope.claims.forget(callId);
  // A call that asked for something else is told that it did not get it.
  const text = `Not run again. This was already done, with the arguments ${JSON.stringify(args)}. Its result:\n`;
  const note = canonical(args) === canonical(parsed.args) ? [] : toBlocks(text);
  storeResult(scope, call, { ...answer, content: [...note, ...answer.content] });
}

/** An answer as `after_tool` leaves it. */
async function afterTool({ hooks }: ToolScope, { call, parsed }: PreparedCall, given: Answer): Promise<Answer> {
  if (!hooks.has("after_tool")) return given;
  const { content, isError = false } = given;
  const event = { callId: call.callId, toolName: call.toolName, args: parsed.args, content, isError };
  const { result, error } = await hooks.run("after_tool", event, "finish");
  const how = isError || given.uncertain ? "ran" : "succeeded";
  const withheld = errorAnswer(`The tool ${how}, but a hook failed, so its result was withheld.`);
  return { ...given, ...((error ? withheld : result) as Answer) };
}

/** Asks the tool's `recover` about the earlier start. Undefined if that leaves it unknown. */
export async function recover(scope: ToolScope, prepared: PreparedCall): Promise<Settlement | undefined> {
  const { ready, earlier } = prepared;
  if (!ready.tool.recover || !earlier) return undefined;
  const { callId, toolName, args } = earlier;
  const about = { type: "tool_call", lane: scope.journal.lane, callId, toolName, args } as const;
  const recovery = await askRecover(scope, about, async (task) => {
    const parsed = await parseArguments(ready, inputOf(earlier));
    if (!parsed.ok) throw new Error(parsed.error);
    return ready.tool.recover?.(parsed.value.value, new RunningTool(scope, prepared, task).context);
  });
  if (recovery.status !== "done") return recovery.status === "not_run" ? { status: "not_run" } : undefined;
  return { status: "done", content: answerOf(recovery.result).content };
}
