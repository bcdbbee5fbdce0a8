import type { AgentHarness } from "../../core/harness.js";
import type { HookName } from "../../core/hooks/types.js";
import type { Lane } from "../../core/lane/lane.js";
import {
  err,
  type Model,
  ok,
  type Recovery,
  type Tool,
  type ToolContext,
  textOf,
  toolResult,
} from "../../core/ports/index.js";
import type { Session } from "../../core/session.js";
import type { Happening, RecordedCall } from "./recording.js";

/** What these hooks were given is not stored, only what they made of it, or they belong to no run. */
const SKIPPED_HOOKS: HookName[] = ["before_run", "after_response", "before_navigation"];

/** Plays the parts that a replay does not run: the model, the host's queued input, and tools that have effects. */
export class Understudy {
  /** The recorded call that each new one stands for. */
  readonly calls = new Map<string, RecordedCall>();
  readonly #played = new Set<string>();
  #lane: Lane | undefined;
  #script: Happening[] = [];
  #lastCalls: RecordedCall[] = [];

  constructor(
    private readonly recorded: Session,
    private readonly executes: (tool: Tool) => boolean,
  ) {}

  readonly model: Model = {
    provider: "replay",
    id: "replay",
    generate: async () => {
      const reply = this.#script.shift();
      if (reply?.type !== "reply") return err({ kind: "fatal", message: "It asks the model for one more reply." });
      this.#lastCalls = reply.calls;
      for (const input of await this.#untilNextReply()) if (input.queued) await this.#lane?.steer(input.content);
      const { content, stopReason } = reply.message;
      return ok({ content, stopReason: stopReason === "aborted" ? "stop" : stopReason });
    },
  };

  /** Takes up a run, and gives its prompt. */
  async begin(lane: Lane, happenings: Happening[]) {
    this.#lane = lane;
    this.#script = [...happenings];
    return (await this.#untilNextReply()).map(({ content }) => ({ role: "user", content }) as const);
  }

  /** An extension that must come before the agent's own. */
  readonly attach = (harness: AgentHarness): void => {
    const { hooks } = harness;
    const on = hooks.on.bind(hooks);
    // A stored result has been through `after_tool` already.
    const isPlayed = (event: object) => "content" in event && "callId" in event && this.#played.has(`${event.callId}`);
    const isInBackground = (event: object) => "callId" in event && this.calls.get(`${event.callId}`)?.inBackground;
    hooks.on = (name, hook) =>
      SKIPPED_HOOKS.includes(name)
        ? () => {}
        : on(name, (event) => (isPlayed(event) || isInBackground(event) ? undefined : hook(event)));
    harness.subscribe((event) => {
      if (event.type !== "message_end") return;
      const blocks = event.message.content.filter((block) => block.type === "toolCall");
      for (const [index, { callId }] of blocks.entries()) {
        this.calls.set(callId, this.#lastCalls[index] as RecordedCall);
      }
    });
    const { setTools } = harness;
    const ours = new WeakSet<Tool>();
    harness.setTools = (tools) => {
      const doubles = tools.map((tool) => (ours.has(tool) ? tool : this.#double(tool)));
      for (const tool of doubles) ours.add(tool);
      setTools.call(harness, doubles);
    };
    harness.setTools(harness.getTools());
  };

  #double(tool: Tool): Tool {
    const stored = ({ callId }: ToolContext) => {
      const { result, uncertain, terminate, answer } = this.calls.get(callId) ?? {};
      this.#played.add(callId);
      // The harness adds its own note of an approver's edit.
      const content = result?.content.slice(answer?.edited ? 1 : 0) ?? [];
      return toolResult({ content, isError: result?.isError, uncertain, terminate });
    };
    const execute = (args: unknown, ctx: ToolContext) => {
      const { callId, result, waited } = this.calls.get(ctx.callId) ?? {};
      const cutOff = !result || (result.isError && textOf(result.content).startsWith("This call was interrupted"));
      if (cutOff || waited || !this.executes(tool)) return stored(ctx);
      const delegate = async () => {
        const outcome = await this.recorded.getOutcome(`${callId}`, `${ctx.lane}/${callId}`);
        if (outcome?.status !== "completed") throw new Error(textOf(result.content));
        return outcome;
      };
      return tool.execute(args, { ...ctx, delegate });
    };
    // Every tool gets this, since it also stands in for what a person settled.
    const recover = (_: unknown, ctx: ToolContext): Recovery => {
      const { asked, args } = this.calls.get(ctx.callId) ?? {};
      if (asked) return { status: "unknown" };
      return args ? { status: "not_run" } : { status: "done", result: stored(ctx) };
    };
    // What became of a background call reaches the replay as stored input.
    const inForeground = { background: false, needsApproval: false, once: undefined };
    return Object.assign(Object.create(tool), { execute, recover }, tool.background && inForeground);
  }

  /** Applies the host's settings up to the next reply, and gives the input that came with them. */
  async #untilNextReply() {
    const inputs: (Happening & { type: "input" })[] = [];
    for (let next = this.#script[0]; next?.type === "input" || next?.type === "tools"; next = this.#script[0]) {
      this.#script.shift();
      if (next.type === "input") inputs.push(next);
      else await this.#lane?.setActiveTools(next.names);
    }
    return inputs;
  }
}
