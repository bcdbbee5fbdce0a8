import { check } from "../core/ports/check.js";
import { BelayError, type Delegation, type Json, messageOf } from "../core/ports/index.js";
import { rpcError } from "./errors.js";
import { callStopped } from "./host/execution.js";
import { callKey, type Host } from "./host/host.js";
import { hostSchema } from "./host/schema.js";
import type { Child } from "./protocol/declarations.js";
import type { HandlersOf } from "./protocol/table.js";
import type { TOOL_METHODS } from "./protocol/tool-methods.js";

/** Answers the requests of the host's running tools. `childOf` turns a declared child into its tools and model. */
export function toolHandlers(
  host: Host,
  childOf: (sessionId: string, child: Child) => Promise<Omit<Delegation, "prompt">>,
): HandlersOf<typeof TOOL_METHODS> {
  function find(executionId: number) {
    const execution = host.executions.get(executionId);
    if (!execution) throw callStopped();
    return execution;
  }

  return {
    async "tool/delegate"({ sessionId, callId, prompt, ...declared }) {
      const child = await childOf(sessionId, declared);
      const call = host.calls.get(callKey(sessionId, callId));
      check(call, `The host is not running a call ${JSON.stringify(callId)}.`);
      return call
        .untilStopped((ctx) => ctx.delegate({ ...child, prompt }))
        .catch((thrown) => {
          if (thrown instanceof BelayError) throw thrown;
          throw rpcError("child_stopped", messageOf(thrown));
        });
    },
    "tool/step": (params) => find(params.executionId).step(params),
    "tool/stepResult": (params) => find(params.executionId).finishStep(params),
    "tool/sleep"({ executionId, ms, until }) {
      check((ms === undefined) !== (until === undefined), "Give either `ms` or `until`.");
      return find(executionId).untilStopped((ctx) => ctx.sleep(ms ?? new Date(until as number)));
    },
    "tool/waitFor": ({ executionId, name, schema, validate, timeoutMs, data, early }) =>
      find(executionId).untilStopped(async (ctx) => {
        const checked = validate ? hostSchema(host, ctx.sessionId, ctx.callId, schema) : schema;
        const value = await ctx.waitFor(name, { schema: checked, timeoutMs, data, early });
        return value === undefined ? null : { value: value as Json };
      }),
  };
}
