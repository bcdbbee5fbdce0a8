import { type Answer, errorAnswer, toAnswer } from "../input.js";
import { canonical, toJson } from "../json.js";
import {
  type ContentBlock,
  isToolError,
  type JsonObject,
  messageOf,
  type Recovery,
  type Tool,
  type ToolContext,
} from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import type { Claim, Settlement, StartedCall } from "../session/facts.js";
import type { ToolStart } from "../session/records.js";
import type { ReadyTool } from "../toolbox.js";
import type { Hold } from "./claims.js";
import { closeChild, delegate, isForTheLoop } from "./delegation.js";
import type { Drive } from "./drive.js";
import { Aborted, Suspended } from "./interruptions.js";
import type { OpenCall } from "./state.js";
import { approvalOf, pendingCall, startedCall, storedArguments } from "./status.js";
import type { Task } from "./task.js";
import { type Arguments, inputOf, parseArguments, repeatKeyOf } from "./tool-arguments.js";
import { type CallFacts, type Decision, decide } from "./tool-decision.js";
import { storeInterrupted, storeResult } from "./tool-result.js";

/** Thrown when a call must not start, with what the model is told. */
class Refusal {
  constructor(readonly text: string) {}
}

const isSafe = (tool: Tool) => tool.readOnly === true || tool.replay === "safe";

const MAY_HAVE_RUN = "The call may have taken effect. Check what happened, and do not simply repeat it.";
const WAYS_OUT =
  "Approve it, or settle that call. To avoid this question, have the tool throw ToolError when nothing happened, " +
  'give it `recover`, or mark it `readOnly` or `replay: "safe"`.';

/** What a tool's throw means. Only the tool can know that nothing happened. */
function answerOfThrow(tool: Tool, thrown: unknown): Answer {
  const message = messageOf(thrown);
  if (isToolError(thrown)) return { ...errorAnswer(message), notRun: true };
  return isSafe(tool) ? errorAnswer(message) : { ...errorAnswer(`${message}\n${MAY_HAVE_RUN}`), uncertain: true };
}

/** A tool that returned has had its effect, so what is wrong with its output must not invite a repeat. */
function answerOf(output: unknown): Answer {
  try {
    return toAnswer(output);
  } catch (problem) {
    return { ...errorAnswer(`The tool ran, but its result cannot be stored. ${messageOf(problem)}`), uncertain: true };
  }
}

/** The result of an earlier call. A call that asked for something else is told that it did not get it. */
function reusedContent(earlier: StartedCall, content: ContentBlock[], args: JsonObject): ContentBlock[] {
  if (canonical(earlier.args) === canonical(args)) return content;
  const text = `Not run again. This was already done, with the arguments ${JSON.stringify(earlier.args)}. Its result:\n`;
  return [{ type: "text", text }, ...content];
}

/** One call, from wherever its records left it to its result. It gathers the facts for `decide`, and acts on it. */
export class ToolCall {
  readonly #ready: ReadyTool | undefined;
  #arguments!: Arguments;
  #hold: Hold | undefined;
  #claim: Claim | undefined;
  /** The earlier start, of this call or another, that this one would repeat, and what became of it. */
  #earlier: StartedCall | undefined;
  #settled: Settlement | undefined;
  /** A suspension or a refusal of the child, which the tool must not turn into a result. */
  #escape: unknown;

  constructor(
    private readonly drive: Drive,
    private readonly call: OpenCall,
  ) {
    this.#ready = drive.profile.toolbox.get(call.toolName);
  }

  get sequential(): boolean {
    return (this.#ready?.tool.executionMode ?? this.drive.runtime.options.toolExecution) === "sequential";
  }

  /** Decides whether the tool may start. If not, the call has its result or the run suspends. */
  async clear(): Promise<boolean> {
    let cleared = false;
    try {
      this.drive.effects.proceed();
      cleared = await this.#clear();
    } catch (thrown) {
      if (!(thrown instanceof Refusal)) throw thrown;
      if (this.call.started) await storeInterrupted(this.drive, this.call);
      else storeResult(this.drive, this.call, errorAnswer(thrown.text));
    } finally {
      if (!cleared) this.#hold?.release();
    }
    return cleared;
  }

  async #clear(): Promise<boolean> {
    const { drive, call } = this;
    const { started } = call;
    const approval = approvalOf(call);
    if (approval && !approval.answer) throw new Suspended({ reason: "approval", pending: [pendingCall(call)] });
    if (approval?.answer?.approved === false)
      throw new Refusal(`Not run: it was denied. ${approval.answer.reason ?? ""}`.trim());
    const ready = this.#ready;
    if (!ready) throw new Refusal("Not run: the tool is no longer available.");
    const { tool } = ready;

    await this.#parse(ready, inputOf(storedArguments(call)));
    const question = started ? undefined : await this.#consultHooks(ready);
    if (tool.once) await this.#takeHold(tool);
    this.#earlier = started ? startedCall(call) : (this.#claim ?? (await this.#findRepeated(ready)));

    const facts: CallFacts = {
      approval,
      started,
      args: this.#arguments.args,
      isReplaySafe: isSafe(tool),
      maxStarts: drive.runtime.options.retry.maxAttempts,
      hasSucceeded: this.#claim?.content !== undefined,
      earlierCallId: this.#earlier?.callId,
      needsApproval: question && true,
    };
    for (;;) {
      const decision = decide(facts);
      switch (decision.type) {
        case "look_up":
          if (decision.fact === "needsApproval") facts.needsApproval = await this.#needsApproval(tool);
          else facts.earlierStatus = await this.#earlierStatus(ready, this.#earlier as StartedCall);
          break;
        case "start":
          return true;
        case "reuse":
          await this.#reuse();
          return false;
        case "interrupted":
          throw new Refusal("interrupted");
        case "ask":
          // A person may have settled the earlier call while `recover` was being asked.
          if (!decision.repeats || !drive.runtime.claims.get(decision.repeats)?.settled)
            this.#ask(decision, question?.reason);
          facts.earlierStatus = undefined;
      }
    }
  }

  #ask({ repeats, argsChanged }: Decision & { type: "ask" }, given: string | undefined): never {
    const { drive, call } = this;
    const { args, input } = this.#arguments;
    const changed = argsChanged && "The tool's schema has changed, and now gives other arguments than were approved.";
    const reason = repeats ? `It repeats call ${repeats}, which may have taken effect. ${WAYS_OUT}` : changed || given;
    const number = call.approval && (call.approval.number ?? 1) + 1;
    drive.effects.proceed();
    drive.journal.record({ type: "approval_requested", callId: call.callId, args, input, reason, repeats, number });
    throw new Suspended({ reason: "approval", pending: [pendingCall(call)] });
  }

  async #parse(ready: ReadyTool, input: JsonObject): Promise<void> {
    const parsed = await this.drive.effects.wait(() => parseArguments(ready, input));
    if (!parsed.ok) throw new Refusal(`Not run: the arguments do not fit the tool's schema.\n${parsed.error}`);
    this.#arguments = parsed.value;
  }

  /** Lets `before_tool` block the call or change it. Returns its question, if it has one. */
  async #consultHooks(ready: ReadyTool): Promise<{ reason?: string } | undefined> {
    const { runtime } = this.drive;
    if (!runtime.hooks.has("before_tool")) return undefined;
    const { callId, toolName } = this.call;
    const args = inputOf(this.#arguments);
    const approved = approvalOf(this.call) !== undefined;
    const event = { callId, toolName, args, readOnly: ready.tool.readOnly === true, approved };
    const { result, error = runtime.misspeltGuard() } = await this.drive.hook("before_tool", event);
    if (error) throw new Refusal(`Not run: it was blocked. ${error}`);
    if (result.block) throw new Refusal(`Not run: it was blocked. ${result.block.reason ?? result.block}`);
    if (result.args) await this.#parse(ready, result.args);
    return result.ask ? { ...(isObject(result.ask) && result.ask) } : undefined;
  }

  /** Calls one of the tool's own checks. If that fails, so does the call. */
  #check<T>(name: string, check: () => T | Promise<T>): Promise<T> {
    return this.drive.effects.wait(async () => {
      try {
        return await check();
      } catch (thrown) {
        throw new Refusal(`Not run: the tool's ${name} failed. ${messageOf(thrown)}`);
      }
    });
  }

  async #needsApproval(tool: Tool): Promise<boolean> {
    const { needsApproval } = tool;
    if (typeof needsApproval !== "function") return Boolean(needsApproval);
    return Boolean(await this.#check("needsApproval", () => needsApproval.call(tool, this.#arguments.value)));
  }

  async #takeHold(tool: Tool): Promise<void> {
    const key: unknown = await this.#check("once", () => tool.once?.(this.#arguments.value));
    if (typeof key !== "string" && typeof key !== "number") throw new Refusal("Not run: the tool's once gave no key.");
    const hold = this.drive.runtime.claims.hold(tool.name, String(key));
    this.#hold = hold;
    this.#claim = await this.drive.effects.wait(() => hold.claim);
  }

  /** The uncertain call that this one is the same as, by today's schema and `repeatKey`. */
  async #findRepeated(ready: ReadyTool): Promise<StartedCall | undefined> {
    const { claims } = this.drive.runtime;
    if (!claims.hasUncertain(ready.tool.name)) return undefined;
    const keysOf = async (other: StartedCall) => {
      const parsed = await parseArguments(ready, inputOf(other));
      return [canonical(other.args), ...(parsed.ok ? [await repeatKeyOf(ready, parsed.value)] : [])];
    };
    return this.#check("repeatKey", async () =>
      claims.findRepeated(ready.tool, await repeatKeyOf(ready, this.#arguments), keysOf),
    );
  }

  /** What a person has said of an earlier start or, failing that, what the outside system says. */
  async #earlierStatus(ready: ReadyTool, earlier: StartedCall): Promise<Recovery["status"]> {
    const { claims } = this.drive.runtime;
    const recovered = claims.get(earlier.callId)?.settled ? undefined : await this.#recover(ready, earlier);
    this.#settled = claims.get(earlier.callId)?.settled ?? recovered;
    if (recovered?.status === "not_run" && this.#settled === recovered) claims.settle(earlier.callId, recovered);
    return this.#settled?.status ?? "unknown";
  }

  /** Asks the outside system about an earlier start. Anything but a clear answer leaves it unknown. */
  async #recover(ready: ReadyTool, earlier: StartedCall): Promise<Settlement | undefined> {
    const { tool } = ready;
    if (!tool.recover) return undefined;
    const { journal, effects } = this.drive;
    const { callId, toolName, args } = earlier;
    const action = { type: "tool_call", lane: journal.lane, callId, toolName, args, recover: true } as const;
    return effects.cross(action, "drop", async (task, injection): Promise<Settlement | undefined> => {
      try {
        const parsed = await parseArguments(ready, inputOf(earlier));
        if (!parsed.ok) throw new Error(parsed.error);
        const ask = () => tool.recover?.(parsed.value.value, this.#context(task));
        const recovery = (injection?.result ?? (await ask())) as Recovery;
        if (recovery.status === "done") return { status: "done", content: toAnswer(recovery.result).content };
        if (recovery.status === "not_run") return { status: "not_run" };
      } catch (thrown) {
        if (!task.over) journal.emit({ type: "handler_error", handler: "recover", message: messageOf(thrown) });
      }
      return undefined;
    });
  }

  get #identity(): StartedCall {
    const { callId, toolName } = this.call;
    const { args, input } = this.#arguments;
    return { callId, toolName, args, input, idempotencyKey: this.#earlier?.idempotencyKey ?? callId };
  }

  /** Answers with the stored success of a `once` key, or with what an earlier start turned out to have done. */
  async #reuse(): Promise<void> {
    const { drive, call } = this;
    const { args } = this.#arguments;
    const claim = this.#claim;
    if (claim?.content) return storeResult(drive, call, { content: reusedContent(claim, claim.content, args) });
    const earlier = this.#earlier as StartedCall;
    const answer = await this.#afterTool({ content: this.#settled?.content ?? [] });
    const { callId, toolName, input, idempotencyKey } = earlier;
    this.#hold?.write({ callId, toolName, args: earlier.args, input, idempotencyKey, content: answer.content });
    drive.runtime.claims.forget(callId);
    storeResult(drive, call, { ...answer, content: reusedContent(earlier, answer.content, args) });
  }

  /** Writes the intent, has the effect, and writes the result. */
  async run(): Promise<void> {
    const { drive, call } = this;
    const { journal, effects } = drive;
    const { tool } = this.#ready as ReadyTool;
    const { callId, toolName, args, input, idempotencyKey } = this.#identity;
    // Whether an earlier start of this very call may have had its effect.
    const isReplay = call.started !== undefined && !this.#settled;
    try {
      effects.proceed();
      const intent: ToolStart = { effectiveArgs: args, replay: isSafe(tool) ? "safe" : "never" };
      if (input) intent.input = input;
      if (tool.readOnly) intent.readOnly = true;
      if (idempotencyKey !== callId) intent.idempotencyKey = idempotencyKey;
      journal.record({ type: "tool_started", callId, toolName, ...intent });
      if (this.#earlier && this.#settled) drive.runtime.claims.forget(this.#earlier.callId);
      this.#hold?.write(this.#identity);
      journal.emit({ type: "tool_start", callId, toolName, args });

      const action = { type: "tool_call", lane: journal.lane, callId, toolName, args } as const;
      const answer = await effects.cross(
        action,
        "signal",
        (task, injection) => (injection ? answerOf(injection.result) : this.#execute(tool, task)),
        !tool.readOnly,
      );
      if (this.#escape) throw this.#escape;
      if (isReplay) answer.notRun = false;
      if (answer.isError && !answer.notRun && drive.op.aborting) throw new Aborted(true);
      await closeChild(drive, call);
      await this.#conclude(answer);
    } catch (thrown) {
      if (thrown instanceof Aborted && !thrown.started && !isReplay && call.started) {
        this.#restoreClaim();
        storeResult(drive, call, errorAnswer("Not run: the run was aborted."));
      }
      throw thrown;
    } finally {
      this.#hold?.release();
    }
  }

  /** Runs the tool, for no longer than its `timeoutMs`. */
  async #execute(tool: Tool, task: Task): Promise<Answer> {
    const { timeoutMs } = tool;
    const work = async () => {
      try {
        return answerOf(await tool.execute(this.#arguments.value, this.#context(task)));
      } catch (thrown) {
        return answerOfThrow(tool, thrown);
      }
    };
    if (timeoutMs === undefined) return work();
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        const text = `The tool timed out after ${timeoutMs} ms.`;
        resolve(tool.readOnly ? errorAnswer(text) : { ...errorAnswer(`${text} ${MAY_HAVE_RUN}`), uncertain: true });
        task.cancel();
      }, timeoutMs);
      task.onEnd = () => clearTimeout(timer);
      void work().then(resolve);
    });
  }

  /** Puts the `once` key back as it was before a start that had no effect. */
  #restoreClaim(): void {
    this.#hold?.write(this.#settled ? null : (this.#claim ?? null));
  }

  /** Stores what the tool answered. */
  async #conclude(given: Answer): Promise<void> {
    const { drive, call } = this;
    const succeeded = !given.isError && !given.uncertain;
    const hadNoEffect = given.notRun || (!succeeded && call.started?.readOnly);
    // An error may have come after the effect, and a `once` key is worth too much to guess.
    const uncertain = !succeeded && !hadNoEffect && (given.uncertain || this.#hold !== undefined);
    const answer = { ...(await this.#afterTool(given)), uncertain };
    if (succeeded) this.#hold?.write({ ...this.#identity, content: answer.content });
    else if (hadNoEffect) this.#restoreClaim();
    if (this.#earlier && (succeeded || uncertain)) drive.runtime.claims.forget(this.#earlier.callId);
    storeResult(drive, call, answer);
  }

  /** An answer as `after_tool` leaves it. */
  async #afterTool(given: Answer): Promise<Answer> {
    if (!this.drive.runtime.hooks.has("after_tool")) return given;
    const { callId, toolName } = this.call;
    const { content, isError = false } = given;
    const event = { callId, toolName, args: this.#arguments.args, content, isError };
    const { result, error } = await this.drive.hook("after_tool", event, "finish");
    const how = isError || given.uncertain ? "ran" : "succeeded";
    const withheld = errorAnswer(`The tool ${how}, but a hook failed, so its result was withheld.`);
    return { ...given, ...((error ? withheld : result) as Answer) };
  }

  #context(task: Task): ToolContext {
    const { drive, call } = this;
    const { callId, toolName, idempotencyKey } = this.#identity;
    return task.equip<ToolContext>({
      lane: drive.journal.lane,
      runId: drive.op.runId,
      callId,
      idempotencyKey,
      update: (progress) => {
        if (!task.over) drive.journal.emit({ type: "tool_update", callId, toolName, progress: toJson(progress) });
      },
      delegate: (child) =>
        delegate(drive, call, task, child).catch((thrown) => {
          if (isForTheLoop(drive, thrown)) this.#escape = thrown;
          throw thrown;
        }),
    });
  }
}
