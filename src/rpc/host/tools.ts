import { type JsonObject, messageOf, type Tool, type ToolContext, toolResult } from "../../entry/core.js";
import { isRpcError } from "../errors.js";
import type { HostTool } from "../protocol/declarations.js";
import { callKey, type Host } from "./host.js";
import { dataOf } from "./port.js";

/** A tool's `needsApproval`, with "callback" leaving it to the host. */
export function approvalOf(host: Host, sessionId: string, { name, needsApproval }: HostTool): Tool["needsApproval"] {
  if (needsApproval !== "callback") return needsApproval;
  return (args: JsonObject) => host.ask("tool/needsApproval", { sessionId, name, args });
}

/** A tool that the host runs. */
export function hostTool(host: Host, sessionId: string, declared: HostTool): Tool<JsonObject> {
  const { name, description = "", parameters = { type: "object", properties: {} }, readOnly } = declared;

  async function ask<Name extends "tool/execute" | "tool/recover">(method: Name, args: JsonObject, ctx: ToolContext) {
    const { lane, runId, callId, idempotencyKey } = ctx;
    const key = callKey(sessionId, callId);
    host.calls.set(key, ctx);
    try {
      return await host.ask(
        method,
        { sessionId, lane, runId, name, callId, args, idempotencyKey } as never,
        ctx.signal,
      );
    } finally {
      if (host.calls.get(key) === ctx) host.calls.delete(key);
    }
  }

  return {
    name,
    description,
    parameters,
    readOnly,
    replay: declared.replay,
    executionMode: declared.executionMode,
    needsApproval: approvalOf(host, sessionId, declared),
    once: declared.once ? async (args) => String(await host.ask("tool/once", { sessionId, name, args })) : undefined,
    recover: declared.recover ? (args, ctx) => ask("tool/recover", args, ctx) : undefined,
    async execute(args, ctx) {
      try {
        const answer = await ask("tool/execute", args, ctx);
        return toolResult(typeof answer === "string" ? { content: answer } : answer);
      } catch (thrown) {
        if (readOnly || (isRpcError(thrown, "host_failed") && !dataOf(thrown).uncertain)) throw thrown;
        const content = `${messageOf(thrown)} The call may have taken effect, so do not simply repeat it.`;
        return toolResult({ content, isError: true, uncertain: true });
      }
    },
  };
}
