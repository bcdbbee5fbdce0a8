import type { Effect } from "./process.js";

/** What happened in one history: effects, in the order that they started, and notes on crashes. */
export type Trace = (Effect | string)[];

const MAX_ARGS = 100;

/** An effect in a few words. */
export function describeEffect(effect: Effect): string {
  switch (effect.type) {
    case "write": {
      const kinds = effect.items.map(({ body }) => {
        const { type, message } = JSON.parse(body);
        return type === "message" ? `${message.role} message` : type;
      });
      const what = kinds.filter((kind, at) => kind !== "checkpoint" && (kind !== "session" || at === 0)).join(", ");
      return `${effect.sync ? "write+sync" : "write"} ${what}`.trim();
    }
    case "request":
      return `request ${effect.step}`;
    case "hook":
    case "step":
      return `${effect.type} ${effect.name}`;
    default: {
      const args = JSON.stringify(effect.args, (_, value) => (typeof value === "bigint" ? String(value) : value)) ?? "";
      return `${effect.type} ${effect.name} ${args.length > MAX_ARGS ? `${args.slice(0, MAX_ARGS)}...` : args}`;
    }
  }
}

/** A trace as lines of text. A call's second start is pointed out, since it is the usual culprit. */
export function describeTrace(trace: Trace): string {
  const started = new Set<string>();
  const lines = trace.map((step) => {
    if (typeof step === "string") return `  -- ${step}`;
    if (step.type !== "tool" && step.type !== "step") return `  ${describeEffect(step)}`;
    const id = step.type === "step" ? `${step.callId} ${step.name}` : step.callId;
    const again = started.has(id);
    started.add(id);
    const why = step.safe ? `the ${step.type} is marked safe to replay` : "recover answered not_run";
    return `  ${describeEffect(step)}${again ? `   <- this ${step.type === "step" ? "step" : "call"} starts again: ${why}` : ""}`;
  });
  return lines.join("\n");
}
