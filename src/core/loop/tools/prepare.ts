import { Suspended } from "../../effects/interruptions.js";
import { type JsonObject, messageOf, type Tool } from "../../ports/index.js";
import { isObject } from "../../ports/is-object.js";
import type { Claim, StartedCall } from "../../session/facts.js";
import type { ReadyTool } from "../../setup/toolbox.js";
import type { Hold } from "../../state/claims.js";
import type { OpenCall } from "../../state/state.js";
import { approvalOf, awaitApproval, startedCall, storedArguments } from "../../state/status.js";
import { isWaitOver, suspensionOf } from "../../state/wait.js";
import { errorAnswer, toBlocks } from "../../values/input.js";
import { canonical } from "../../values/json.js";
import { type Arguments, inputOf, parseArguments, repeatKeyOf } from "./arguments.js";
import { type CallFacts, type Decision, decide } from "./decide.js";
import { recover, reuseResult } from "./execute.js";
import { type PreparedCall, replayOf } from "./prepared.js";
import { storeInterrupted, storeResult } from "./result.js";
import type { ToolScope } from "./scope.js";
import { pauseWait, waitOf } from "./waits.js";

// Gathers the facts that `decide` needs about a call, and acts on what it says.

/** Thrown when a call must not start, with what the model is told. */
class Refusal {
  constructor(readonly text: string) {}
}

/** On one lane. Each of its checkpoints lists them all. */
const MAX_BACKGROUND_CALLS = 100;

const SCHEMA_CHANGED = "The tool's schema has changed, and now gives other arguments than were approved.";
const EDIT_CHANGED = "A hook or the schema has changed the arguments that the approver gave.";
const WAYS_OUT =
  "Approve it, or settle that call. To avoid this question, have the tool throw ToolError when nothing happened, " +
  'give it `recover`, or mark it `readOnly` or `replay: "safe"`.';

/** Gives a call that may start. If it may not, it has its result, or this throws a suspension. */
export async function prepareCall(scope: ToolScope, call: OpenCall, ready: ReadyTool | undefined) {
  let hold: Hold | undefined;
  try {
    scope.effects.assertActive();
    const approval = approvalOf(call);
    if (approval && !approval.answer) throw new Suspended(awaitApproval(call));
    if (approval?.answer?.approved === false)
      throw new Refusal(`Not run: it was denied. ${approval.answer.reason ?? ""}`.trim());
    if (!ready) throw new Refusal("Not run: the tool is no longer available.");
    const wait = call.started && waitOf(scope, call);
    if (wait && !isWaitOver(scope.root.state, call.callId, scope.options.now()))
      throw new Suspended(suspensionOf(wait));

    const given = await parse(scope, ready, inputOf(storedArguments(call)));
    if (goesToBackground(scope, call, ready)) return void moveToBackground(scope, call);
    const isScreened = !call.started && scope.hooks.has("before_tool");
    const { parsed, question } = isScreened ? await beforeTool(scope, call, ready, given) : { parsed: given };
    hold = ready.tool.once && (await takeHold(scope, ready.tool, parsed));
    const claim = hold && (await scope.effects.wait(() => hold?.claim));
    const earlier = call.started ? startedCall(call) : (claim ?? (await findRepeated(scope, ready, parsed)));
    const prepared: PreparedCall = {
      call,
      ready,
      parsed,
      hold,
      claim,
      earlier,
      isListed: earlier !== undefined && scope.claims.get(earlier.callId) !== undefined,
      isFresh: !call.started && !earlier,
    };
    if (!(await mayStart(scope, prepared, question))) return undefined;
    // From here on, the hold is for `executeCall` to release.
    hold = undefined;
    return prepared;
  } catch (thrown) {
    if (!(thrown instanceof Refusal)) throw thrown;
    if (call.started) await storeInterrupted(scope, call);
    else storeResult(scope, call, errorAnswer(thrown.text));
    return undefined;
  } finally {
    hold?.release();
  }
}

/** A subagent has no conversation to go on with, so its calls stay in the foreground. */
function goesToBackground({ journal, root }: ToolScope, call: OpenCall, { tool }: ReadyTool): boolean {
  return tool.background === true && journal === root && !call.started && !call.approval;
}

function moveToBackground({ journal, effects, children }: ToolScope, call: OpenCall): void {
  const { callId, toolName, args } = call;
  effects.assertActive();
  if (journal.state.background.length >= MAX_BACKGROUND_CALLS)
    throw new Refusal(`Not run: ${MAX_BACKGROUND_CALLS} background calls are open already. Wait for one to end.`);
  children.startInBackground({ callId, toolName, args });
  const text = `Accepted as call ${callId}, which goes on in the background. Its result will come in a later message. Do not repeat it, and do not say that it is done.`;
  journal.addResult(call, { content: toBlocks(text) });
}

/** Whether an earlier call will go on by itself. One that is open owns its `once` key, and is not listed as uncertain. */
function isOpen({ claims }: ToolScope, callId: string, claim: Claim | undefined): boolean {
  return claims.isStillOpen(callId) || (claim?.lane !== undefined && !claims.get(callId));
}

async function mayStart(scope: ToolScope, prepared: PreparedCall, question: { reason?: string } | undefined) {
  const { call, ready, parsed, claim, earlier } = prepared;
  const facts: CallFacts = {
    approval: approvalOf(call),
    started: call.started,
    args: parsed.args,
    isReplaySafe: replayOf(ready.tool) !== "never",
    maxStarts: scope.options.retry.maxAttempts,
    hasSucceeded: claim?.content !== undefined,
    isInProgress: earlier !== undefined && earlier.callId !== call.callId && isOpen(scope, earlier.callId, claim),
    earlierCallId: earlier?.callId,
    needsApproval: question && true,
  };
  for (;;) {
    const decision = decide(facts);
    switch (decision.type) {
      case "start":
        return true;
      case "reuse":
        await reuseResult(scope, prepared);
        return false;
      case "in_progress":
        throw new Refusal(`Not run: call ${earlier?.callId} is doing this already, and is still in progress.`);
      case "interrupted":
        await storeInterrupted(scope, call);
        return false;
      case "ask":
        throw requestApproval(scope, prepared, decision, question?.reason);
      case "look_up":
        if (decision.fact === "needsApproval") facts.needsApproval = await needsApproval(scope, prepared);
        else {
          const { callId } = earlier as StartedCall;
          const recovered =
            scope.claims.get(callId)?.settled || waitOf(scope, call) ? undefined : await recover(scope, prepared);
          // A person may have settled it while `recover` was being asked.
          prepared.settled = scope.claims.get(callId)?.settled ?? recovered;
          if (prepared.settled === recovered && recovered?.status === "not_run") scope.claims.settle(callId, recovered);
          facts.earlierStatus = prepared.settled?.status ?? "unknown";
        }
    }
  }
}

function requestApproval(
  scope: ToolScope,
  { call, ready, parsed: { args, input } }: PreparedCall,
  { repeats, argsChanged }: Decision & { type: "ask" },
  hookReason: string | undefined,
): Suspended {
  const { journal, effects, options } = scope;
  const repeatReason = repeats && `It repeats call ${repeats}, which may have taken effect. ${WAYS_OUT}`;
  const reason =
    repeatReason ?? (!argsChanged ? hookReason : call.approval?.answer?.edited ? EDIT_CHANGED : SCHEMA_CHANGED);
  const timeoutMs = ready.tool.approvalTimeoutMs ?? options.approvalTimeoutMs;
  const expiresAt = timeoutMs === undefined ? undefined : Math.ceil(options.now() + timeoutMs);
  const number = call.approval && (call.approval.number ?? 1) + 1;
  effects.assertActive();
  pauseWait(scope, call);
  journal.record({ type: "approval_requested", callId: call.callId, args, input, reason, repeats, number, expiresAt });
  return new Suspended(awaitApproval(call));
}

async function parse({ effects }: ToolScope, ready: ReadyTool, input: JsonObject): Promise<Arguments> {
  const parsed = await effects.wait(() => parseArguments(ready, input));
  if (parsed.ok) return parsed.value;
  throw new Refusal(`Not run: the arguments do not fit the tool's schema.\n${parsed.error}`);
}

/** Lets `before_tool` block the call, change it, or ask for approval. */
async function beforeTool(scope: ToolScope, call: OpenCall, ready: ReadyTool, given: Arguments) {
  const { callId, toolName } = call;
  const readOnly = ready.tool.readOnly === true;
  const approval = approvalOf(call);
  const edited = approval?.answer?.edited && (true as const);
  const event = { callId, toolName, args: inputOf(given), readOnly, approved: approval !== undefined, edited };
  const { result, error } = await scope.hooks.run("before_tool", event);
  if (error) throw new Refusal(`Not run: it was blocked. ${error}`);
  if (result.block) throw new Refusal(`Not run: it was blocked. ${result.block.reason ?? result.block}`);
  return {
    parsed: result.args ? await parse(scope, ready, result.args) : given,
    question: result.ask ? { ...(isObject(result.ask) && result.ask) } : undefined,
  };
}

/** Calls one of the tool's own functions. If that fails, so does the call. */
function askTool<T>({ effects }: ToolScope, name: string, ask: () => T | Promise<T>): Promise<T> {
  return effects.wait(async () => {
    try {
      return await ask();
    } catch (thrown) {
      throw new Refusal(`Not run: the tool's ${name} failed. ${messageOf(thrown)}`);
    }
  });
}

async function needsApproval(scope: ToolScope, { ready: { tool }, parsed }: PreparedCall): Promise<boolean> {
  const rule = tool.needsApproval;
  return Boolean(
    typeof rule === "function" ? await askTool(scope, "needsApproval", () => rule.call(tool, parsed.value)) : rule,
  );
}

async function takeHold(scope: ToolScope, tool: Tool, { value }: Arguments): Promise<Hold> {
  const key: unknown = await askTool(scope, "once", () => tool.once?.(value));
  if (typeof key !== "string" && typeof key !== "number") throw new Refusal("Not run: the tool's once gave no key.");
  return scope.claims.hold(tool.name, String(key));
}

/** The uncertain call that this one is the same as, by today's schema and `repeatKey`. */
async function findRepeated(scope: ToolScope, ready: ReadyTool, parsed: Arguments): Promise<StartedCall | undefined> {
  if (!scope.claims.hasUncertain(ready.tool.name)) return undefined;
  const keysOf = async (other: StartedCall) => {
    const again = await parseArguments(ready, inputOf(other));
    return [canonical(other.args), ...(again.ok ? [await repeatKeyOf(ready, again.value)] : [])];
  };
  return askTool(scope, "repeatKey", async () =>
    scope.claims.findRepeated(ready.tool, await repeatKeyOf(ready, parsed), keysOf),
  );
}
