import { AgentHarness, type HarnessOptions } from "../../core/harness.js";
import type { Lane } from "../../core/lane/lane.js";
import { replayOf } from "../../core/loop/tools/prepared.js";
import {
  type Delegation,
  err,
  type JsonObject,
  type Model,
  type ModelContext,
  type StepContext,
  type Tool,
  type ToolContext,
} from "../../core/ports/index.js";
import { Session } from "../../core/session.js";
import type { Disk } from "./disk.js";
import type { Effect, Process } from "./process.js";

/** A harness's options, without the session. */
export type Agent = Omit<HarnessOptions, "session">;

/**
 * Opens the session in `process`, with a harness whose every request, tool call and hook is an effect of that
 * process. They are watched from outside, so the harness runs just as it does in production.
 */
export async function boot(process: Process, disk: Disk, agent: Agent) {
  const { models, tools = [], extensions = [] } = agent;
  const watched = new WeakSet<Tool>();

  function watchModel(model: Model): Model {
    const { deferred } = model;
    // The one effect that does return to a dead process, since the harness has a timer running on it.
    const request = <T>(step: (Effect & { type: "request" })["step"], perform: () => Promise<T>) =>
      Promise.race([
        process.have({ type: "request", step }, perform),
        process.died.then(() => err({ kind: "fatal", message: "The process died." } as const)),
      ]);
    return override(model, {
      generate: (body, ctx) => request(body.step, () => model.generate(body, mortal(ctx))),
      describe: model.describe?.bind(model),
      deferred: deferred && {
        submit: (body, ctx) => request("submit", () => deferred.submit(body, mortal(ctx))),
        poll: (handle, ctx) => request("poll", () => deferred.poll(handle, mortal(ctx))),
        cancel: (handle, ctx) => request("cancel", () => deferred.cancel(handle, mortal(ctx))),
      },
    });
  }

  function mortal<Context extends ModelContext | ToolContext | StepContext>(
    ctx: Context,
    changes?: Partial<Context>,
  ): Context {
    let signal: AbortSignal | undefined;
    const get = () => (signal ??= process.untilDeath(ctx.signal));
    return Object.defineProperty(override(ctx, changes ?? {}), "signal", { get, enumerable: true });
  }

  function watchTool(tool: Tool): Tool {
    if (watched.has(tool)) return tool;
    const safe = replayOf(tool) !== "never";
    const call = (type: "tool" | "recover", method: Tool["execute"]) => (args: JsonObject, ctx: ToolContext) => {
      const delegate = (child: Delegation) =>
        ctx.delegate({ ...child, tools: child.tools?.map(watchTool), model: child.model && watchModel(child.model) });
      const { callId } = ctx;
      const step: ToolContext["step"] = (name, work, options) => {
        const effect = { type: "step", name, callId, safe: options?.replay === "safe" } as const;
        return ctx.step(name, (own) => process.have(effect, () => work(mortal(own))), options);
      };
      // A tool that is stopped in a step, a wait or a subagent never returns, so a crash does not wait for it.
      let leave = () => {};
      const left = new Promise<void>((resolve) => {
        leave = resolve;
      });
      const leaving = <Method extends (...given: never[]) => unknown>(use: Method) =>
        ((...given) => {
          leave();
          return use(...given);
        }) as Method;
      const waits = { step: leaving(step), sleep: leaving(ctx.sleep), waitFor: leaving(ctx.waitFor) };
      const effect = { type, name: tool.name, args, callId, safe };
      return process.have(
        effect,
        () => method.call(tool, args, mortal(ctx, { ...waits, delegate: leaving(delegate) })),
        left,
      );
    };
    const copy = override(tool, {
      execute: call("tool", tool.execute),
      recover: tool.recover && (call("recover", tool.recover) as Tool["recover"]),
    });
    watched.add(copy);
    return copy;
  }

  function watchLane(lane: Lane): Lane {
    const setModel = lane.setModel.bind(lane);
    return Object.assign(lane, { setModel: (model: Model) => setModel(watchModel(model)) });
  }

  function watchHarness(harness: AgentHarness): void {
    const { hooks } = harness;
    const { lane, createLane, setTools } = AgentHarness.prototype;
    const on = hooks.on.bind(hooks);
    hooks.on = (name, hook) => {
      const watched: typeof hook = (event) => process.have({ type: "hook", name }, () => hook(event));
      return on(name, Object.assign(watched, hook));
    };
    harness.setTools = (list) => setTools.call(harness, list.map(watchTool));
    harness.lane = (name) => watchLane(lane.call(harness, name));
    harness.createLane = (name, parent) => createLane.call(harness, name, parent).then(watchLane);
    watchLane(harness);
  }

  const found = (model: Model | undefined) => model && watchModel(model);
  return AgentHarness.create({
    ...agent,
    session: await Session.open(disk.mount(process), disk.id),
    model: watchModel(agent.model),
    models: typeof models === "function" ? (ref) => found(models(ref)) : models?.map(watchModel),
    tools: tools.map(watchTool),
    extensions: [watchHarness, ...extensions],
    retry: { baseDelayMs: 0, ...agent.retry },
  });
}

/** A copy with some members replaced. It keeps the prototype, and leaves getters unread. */
function override<T extends object>(original: T, changes: Partial<T>): T {
  const members = { ...Object.getOwnPropertyDescriptors(original), ...Object.getOwnPropertyDescriptors(changes) };
  return Object.create(Object.getPrototypeOf(original), members);
}
