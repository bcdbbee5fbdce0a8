import { promiseOf } from "../../effects/effects.js";
import type { Action } from "../../effects/gate.js";
import { Aborted } from "../../effects/interruptions.js";
import type { Task } from "../../effects/task.js";
import { isToolError, messageOf, type Recovery, type Tool, type ToolContext } from "../../ports/index.js";
import type { Claim, Settlement, StartedCall } from "../../session/facts.js";
import type { ToolStart } from "../../session/records.js";
import type { ReadyTool } from "../../setup/toolbox.js";
import type { Hold } from "../../state/claims.js";
import type { OpenCall } from "../../state/state.js";
import { type Answer, errorAnswer, toAnswer, toBlocks } from "../../values/input.js";
import { canonical, toJson } from "../../values/json.js";
import { type Arguments, inputOf, parseArguments } from "./arguments.js";
import { delegate, endChild, isForTheLoop } from "./delegate.js";
import { storeResult } from "./result.js";
import type { ToolScope } from "./scope.js";

/** A call with all that was found out about it before its start. */
export interface PreparedCall {
  call: OpenCall;
  ready: ReadyTool;
  parsed: Arguments;
  /** Its hold on its `once` key, and what the session knew of that key. */
  hold: Hold | undefined;
  claim: Claim | undefined;
  /** The earlier start, of this call or another, that this one would repeat, and what became of that. */
  earlier: StartedCall | undefined;
  settled?: Settlement;
}

const MAY_HAVE_RUN = "The call may have taken effect. Check what happened, and do not simply repeat it.";

export const isReplaySafe = (tool: Tool) => tool.readOnly === true || tool.replay === "safe";

/** The call as the session and the outside system know it. A repeat has the key of the call that it repeats. */
function identityOf({ call: { callId, toolName }, parsed: { args, input }, earlier }: PreparedCall): StartedCall {
  return { callId, toolName, args, input, idempotencyKey: earlier?.idempotencyKey ?? callId };
}

/** Writes the intent, has the effect, and writes the result. */
export async function executeCall(scope: ToolScope, prepared: PreparedCall): Promise<void> {
  const { journal, effects } = scope;
  const { call, hold, settled } = prepared;
  // Whether an earlier start of this very call may have had its effect.
  const isReplay = call.started !== undefined && !settled;
  try {
    effects.assertActive();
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
      restoreClaim(prepared);
      storeResult(scope, call, errorAnswer("Not run: the run was aborted."));
    }
    throw thrown;
  } finally {
    hold?.release();
  }
}

function writeIntent({ journal, claims }: ToolScope, prepared: PreparedCall): Action & { type: "tool_call" } {
  const { ready, hold, earlier, settled } = prepared;
  const identity = identityOf(prepared);
  const { callId, toolName, args, input, idempotencyKey } = identity;
  const readOnly = ready.tool.readOnly ? true : undefined;
  const intent: ToolStart = {
    effectiveArgs: args,
    input,
    replay: isReplaySafe(ready.tool) ? "safe" : "never",
    readOnly,
  };
  if (idempotencyKey !== callId) intent.idempotencyKey = idempotencyKey;
  journal.record({ type: "tool_started", callId, toolName, ...intent });
  if (earlier && settled) claims.forget(earlier.callId);
  hold?.write(identity);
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
    // What a subagent throws for the loop wins over whatever the tool makes of it.
    let escaped: unknown;
    const ctx = contextOf(scope, prepared, task, (thrown) => {
      escaped = thrown;
    });
    void promiseOf(() => tool.execute(prepared.parsed.value, ctx), undefined)
      .then(answerOf, (thrown) => answerOfThrow(tool, thrown))
      .then((answer) => (escaped ? reject(escaped) : resolve(answer)));
  });
}

/** What a tool's throw means. Only the tool can know that nothing happened. */
function answerOfThrow(tool: Tool, thrown: unknown): Answer {
  const message = messageOf(thrown);
  if (isToolError(thrown)) return { ...errorAnswer(message), notRun: true };
  return isReplaySafe(tool) ? errorAnswer(message) : { ...errorAnswer(`${message}\n${MAY_HAVE_RUN}`), uncertain: true };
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
  const hadNoEffect = given.notRun || (!succeeded && call.started?.readOnly);
  // An error may have come after the effect, and a `once` key is worth too much to guess.
  const uncertain = !succeeded && !hadNoEffect && (given.uncertain || hold !== undefined);
  const answer = { ...(await afterTool(scope, prepared, given)), uncertain };
  if (succeeded) hold?.write({ ...identityOf(prepared), content: answer.content });
  else if (hadNoEffect) restoreClaim(prepared);
  if (earlier && (succeeded || uncertain)) scope.claims.forget(earlier.callId);
  storeResult(scope, call, answer);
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

/** Asks the outside system about the earlier start. Anything but a clear answer leaves it unknown. */
export async function recover(scope: ToolScope, prepared: PreparedCall): Promise<Settlement | undefined> {
  const { journal, effects } = scope;
  const { ready, earlier } = prepared;
  if (!ready.tool.recover || !earlier) return undefined;
  const { callId, toolName, args } = earlier;
  const action = { type: "tool_call", lane: journal.lane, callId, toolName, args, recover: true } as const;
  return effects.perform(action, "abandon", async (task, injection): Promise<Settlement | undefined> => {
    try {
      const parsed = await parseArguments(ready, inputOf(earlier));
      if (!parsed.ok) throw new Error(parsed.error);
      const ask = () => ready.tool.recover?.(parsed.value.value, contextOf(scope, prepared, task));
      const recovery = (injection?.result ?? (await ask())) as Recovery;
      if (recovery.status === "done") return { status: "done", content: toAnswer(recovery.result).content };
      if (recovery.status === "not_run") return { status: "not_run" };
    } catch (thrown) {
      if (!task.over) journal.emit({ type: "handler_error", handler: "recover", message: messageOf(thrown) });
    }
    return undefined;
  });
}

function contextOf(scope: ToolScope, prepared: PreparedCall, task: Task, onEscape?: (thrown: unknown) => void) {
  const { journal } = scope;
  const { callId, toolName, idempotencyKey } = identityOf(prepared);
  return task.withSignal<ToolContext>({
    lane: journal.lane,
    runId: journal.op.runId,
    callId,
    idempotencyKey,
    update: (progress) => {
      if (!task.over) journal.emit({ type: "tool_update", callId, toolName, progress: toJson(progress) });
    },
    delegate: (child) =>
      delegate(scope, prepared.call, task, child).catch((thrown) => {
        if (isForTheLoop(scope, thrown)) onEscape?.(thrown);
        throw thrown;
      }),
  });
}
