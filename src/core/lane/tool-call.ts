import { type Answer, errorAnswer, toAnswer } from "../input.js";
import { canonical, toJson } from "../json.js";
import {
  type ContentBlock,
  type JsonObject,
  messageOf,
  type Recovery,
  type Tool,
  type ToolContext,
} from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import type { Claim, StartedCall } from "../session/facts.js";
import type { ToolStart } from "../session/records.js";
import type { ReadyTool } from "../toolbox.js";
import type { Hold } from "./claims.js";
import { closeChild, delegate, isForTheLoop } from "./delegation.js";
import type { Drive } from "./drive.js";
import { Aborted, Suspended } from "./interruptions.js";
import type { OpenCall } from "./state.js";
import { pendingCall, startedCall } from "./status.js";
import type { Task } from "./task.js";
import { storeInterrupted, storeResult } from "./tool-result.js";

/** Thrown when a call must not start, with what the model is told. */
class Refusal {
  constructor(readonly text: string) {}
}

const isSafe = (tool: Tool) => tool.readOnly === true || tool.replay === "safe";

/** A tool that returned has had its effect, so what is wrong with its output must not invite a repeat. */
function answerOf(output: unknown): Answer {
  try {
    return toAnswer(output);
  } catch (problem) {
    return { ...errorAnswer(`The tool ran, but its result cannot be stored. ${messageOf(problem)}`), uncertain: true };
  }
}

/** The stored success of a `once` key. A call that asked for something else is told that it did not get it. */
function storedAnswer(claim: Claim, content: ContentBlock[], args: JsonObject): Answer {
  if (canonical(claim.args) === canonical(args)) return { content };
  const text = `Not run again. This was already done, with the arguments ${JSON.stringify(claim.args)}. Its result:\n`;
  return { content: [{ type: "text", text }, ...content] };
}

/** One call, from wherever its records left it to its result. This is where "at most once" is decided. */
export class ToolCall {
  readonly #ready: ReadyTool | undefined;
  /** The arguments as they are stored, and as the tool's schema parsed them. */
  #args: JsonObject;
  #parsed: unknown;
  #hold: Hold | undefined;
  #claim: Claim | undefined;
  /** The earlier start, of this call or another, that this one would repeat. */
  #earlier: StartedCall | undefined;
  /** A suspension or a refusal of the child, which the tool must not turn into a result. */
  #escape: unknown;

  constructor(
    private readonly drive: Drive,
    private readonly call: OpenCall,
  ) {
    this.#ready = drive.profile.toolbox.get(call.toolName);
    this.#args = call.started?.effectiveArgs ?? call.approval?.args ?? call.args;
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
    const { approval, started } = call;
    if (approval && !approval.answer) throw new Suspended({ reason: "approval", pending: [pendingCall(call)] });
    if (approval?.answer?.approved === false)
      throw new Refusal(`Not run: it was denied. ${approval.answer.reason ?? ""}`.trim());
    if (!this.#ready) throw new Refusal("Not run: the tool is no longer available.");
    const { tool } = this.#ready;

    await this.#parse(this.#ready);
    const asked = started ? undefined : await this.#consultHooks(this.#ready);
    if (tool.once) await this.#takeHold(tool);
    if (this.#claim?.content) {
      storeResult(drive, call, storedAnswer(this.#claim, this.#claim.content, this.#args));
      return false;
    }

    this.#earlier = started ? startedCall(call) : (this.#claim ?? (await this.#sameUncertainCall(this.#ready)));
    const startsLeft = (started?.count ?? 0) < drive.runtime.options.retry.maxAttempts;
    if (started?.replay === "safe" && isSafe(tool) && startsLeft) return true;

    const recovery = this.#earlier && (await this.#recover(this.#ready, this.#earlier));
    if (recovery?.status === "done") {
      await this.#conclude(recovery.answer);
      return false;
    }
    if (recovery?.status === "not_run") drive.runtime.claims.resolve((this.#earlier as StartedCall).callId);
    const repeats = recovery?.status === "unknown" ? this.#earlier?.callId : undefined;
    if (started && (repeats || !startsLeft)) throw new Refusal("interrupted");
    if (started) return true;

    // An approval given before the doubt arose does not cover the repeat.
    if (approval && (!repeats || approval.repeats === repeats)) return true;
    if (!approval && !repeats && !asked && !(await this.#needsApproval(tool))) return true;
    const reason = repeats ? `It repeats call ${repeats}, which may have taken effect.` : asked?.reason;
    drive.effects.proceed();
    drive.journal.record({ type: "approval_requested", callId: call.callId, args: this.#args, reason, repeats });
    throw new Suspended({ reason: "approval", pending: [pendingCall(call)] });
  }

  async #parse({ schema }: ReadyTool): Promise<void> {
    const parsed = await this.drive.effects.wait(() => schema.parse(this.#args));
    if (!parsed.ok) throw new Refusal(`Not run: the arguments do not fit the tool's schema.\n${parsed.error}`);
    this.#parsed = parsed.value;
  }

  /** Lets `before_tool` block the call or change it. Returns its question, if it has one. */
  async #consultHooks(ready: ReadyTool): Promise<{ reason?: string } | undefined> {
    if (!this.drive.runtime.hooks.has("before_tool")) return undefined;
    const { callId, toolName, approval } = this.call;
    const event = { callId, toolName, args: this.#args, readOnly: ready.tool.readOnly === true, approved: !!approval };
    const { result, error } = await this.drive.hook("before_tool", event);
    if (error) throw new Refusal(`Not run: it was blocked. ${error}`);
    if (result.block) throw new Refusal(`Not run: it was blocked. ${result.block.reason ?? result.block}`);
    if (result.args) {
      this.#args = result.args;
      await this.#parse(ready);
    }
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
    return this.#check("needsApproval", () => needsApproval.call(tool, this.#parsed));
  }

  async #takeHold(tool: Tool): Promise<void> {
    const key: unknown = await this.#check("once", () => tool.once?.(this.#parsed));
    if (typeof key !== "string" && typeof key !== "number") throw new Refusal("Not run: the tool's once gave no key.");
    const hold = this.drive.runtime.claims.hold(tool.name, String(key));
    this.#hold = hold;
    this.#claim = await this.drive.effects.wait(() => hold.claim);
  }

  async #sameUncertainCall({ tool, schema }: ReadyTool): Promise<StartedCall | undefined> {
    for (const other of this.drive.runtime.claims.uncertainCalls(tool.name)) {
      if (canonical(other.args) === canonical(this.#args)) return other;
      // A default spelt out, or a field that the schema drops, makes no other call.
      const parsed = await this.drive.effects.wait(() => schema.parse(other.args));
      if (parsed.ok && canonical(parsed.value) === canonical(this.#parsed)) return other;
    }
    return undefined;
  }

  /** Asks the outside system about an earlier start. Anything but a clear answer leaves it unknown. */
  async #recover({ tool, schema }: ReadyTool, earlier: StartedCall) {
    if (!tool.recover) return { status: "unknown" } as const;
    const { journal, effects } = this.drive;
    const { callId, toolName, args } = earlier;
    const action = { type: "tool_call", lane: journal.lane, callId, toolName, args, recover: true } as const;
    return effects.cross(action, "drop", async (task, injection) => {
      try {
        const parsed = await schema.parse(args);
        if (!parsed.ok) throw new Error(parsed.error);
        const recovery = (injection?.result ?? (await tool.recover?.(parsed.value, this.#context(task)))) as Recovery;
        if (recovery.status === "done") return { status: "done", answer: toAnswer(recovery.result) } as const;
        if (recovery.status === "not_run") return { status: "not_run" } as const;
      } catch (thrown) {
        if (!task.over) journal.emit({ type: "handler_error", handler: "recover", message: messageOf(thrown) });
      }
      return { status: "unknown" } as const;
    });
  }

  get #identity(): StartedCall {
    const { callId, toolName } = this.call;
    return { callId, toolName, args: this.#args, idempotencyKey: this.#earlier?.idempotencyKey ?? callId };
  }

  /** Writes the intent, has the effect, and writes the result. */
  async run(): Promise<void> {
    const { drive, call } = this;
    const { journal, effects } = drive;
    const { tool } = this.#ready as ReadyTool;
    const { callId, toolName, args, idempotencyKey } = this.#identity;
    const isFirstStart = !call.started;
    try {
      effects.proceed();
      const intent: ToolStart = { effectiveArgs: args, replay: isSafe(tool) ? "safe" : "never" };
      if (tool.readOnly) intent.readOnly = true;
      if (idempotencyKey !== callId) intent.idempotencyKey = idempotencyKey;
      journal.record({ type: "tool_started", callId, toolName, ...intent });
      this.#hold?.write(this.#identity);
      journal.emit({ type: "tool_start", callId, toolName, args });

      const action = { type: "tool_call", lane: journal.lane, callId, toolName, args } as const;
      const answer = await effects.cross(
        action,
        "signal",
        async (task, injection) => {
          try {
            return answerOf(injection ? injection.result : await tool.execute(this.#parsed, this.#context(task)));
          } catch (thrown) {
            return errorAnswer(messageOf(thrown));
          }
        },
        !tool.readOnly,
      );
      if (this.#escape) throw this.#escape;
      if (answer.isError && drive.op.aborting) throw new Aborted(true);
      await closeChild(drive, call);
      await this.#conclude(answer);
    } catch (thrown) {
      if (thrown instanceof Aborted && !thrown.started && isFirstStart && call.started) {
        this.#hold?.write(this.#claim ?? null);
        storeResult(drive, call, errorAnswer("Not run: the run was aborted."));
      }
      throw thrown;
    } finally {
      this.#hold?.release();
    }
  }

  /** Stores what the tool, or the outside system, answered. */
  async #conclude(given: Answer): Promise<void> {
    const { drive, call } = this;
    const succeeded = !given.isError && !given.uncertain;
    // An error may have come after the effect, and a `once` key is worth too much to guess.
    const uncertain = !succeeded && (given.uncertain || this.#hold !== undefined);
    let answer = { ...given, uncertain };
    if (drive.runtime.hooks.has("after_tool")) {
      const { callId, toolName } = call;
      const event = { callId, toolName, args: this.#args, content: given.content, isError: given.isError ?? false };
      const { result, error } = await drive.hook("after_tool", event, "finish");
      const withheld = errorAnswer(
        `The tool ${succeeded ? "succeeded" : "ran"}, but a hook failed, so its result was withheld.`,
      );
      answer = { ...answer, ...((error ? withheld : result) as Answer), uncertain };
    }
    if (succeeded) this.#hold?.write({ ...this.#identity, content: answer.content });
    if (this.#earlier && (succeeded || (uncertain && call.started))) drive.runtime.claims.resolve(this.#earlier.callId);
    storeResult(drive, call, answer);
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
