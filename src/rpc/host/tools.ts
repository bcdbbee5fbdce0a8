import {
  type JsonObject,
  messageOf,
  type Tool,
  type ToolContext,
  ToolError,
  toolResult,
} from "../../core/ports/index.js";
import { dataOf } from "../errors.js";
import type { HostTool } from "../protocol/declarations.js";
import { Execution } from "./execution.js";
import { callKey, type Host } from "./host.js";
import { hostParameters } from "./schema.js";

/** A tool's `needsApproval`, with "callback" leaving it to the host. */
export function approvalOf(host: Host, sessionId: string, { name, needsApproval }: HostTool): Tool["needsApproval"] {
  if (needsApproval !== "callback") return needsApproval;
  return (args: JsonObject) => host.ask("tool/needsApproval", { sessionId, name, args });
}

/** A tool that the host runs. */
export function hostTool(host: Host, sessionId: string, declared: HostTool): Tool<JsonObject> {
  const { name, description = "", parameters = { type: "object", properties: {} }, validate, ...options } = declared;

  async function ask<Name extends "tool/execute" | "tool/recover">(method: Name, args: JsonObject, ctx: ToolContext) {
    const { lane, runId, callId, idempotencyKey, context } = ctx;
    const [key, executionId, execution] = [callKey(sessionId, callId), host.newId(), new Execution(ctx)];
    host.calls.set(key, execution);
    host.executions.set(executionId, execution);
    try {
      const call = { sessionId, lane, runId, name, callId, args, idempotencyKey, context, executionId };
      return await host.ask(method, call as never, ctx);
    } finally {
      if (host.calls.get(key) === execution) host.calls.delete(key);
      host.executions.delete(executionId);
      execution.end();
    }
  }

  const keyFrom = (method: "tool/once" | "tool/repeatKey") => async (args: JsonObject) =>
    String(await host.ask(method, { sessionId, name, args }));

  return {
    ...options,
    name,
    description,
    parameters: validate ? hostParameters(host, sessionId, name, parameters, validate) : parameters,
    needsApproval: approvalOf(host, sessionId, declared),
    once: declared.once ? keyFrom("tool/once") : undefined,
    repeatKey: declared.repeatKey ? keyFrom("tool/repeatKey") : undefined,
    recover: declared.recover ? (args, ctx) => ask("tool/recover", args, ctx) : undefined,
    async execute(args, ctx) {
      try {
        const answer = await ask("tool/execute", args, ctx);
        return toolResult(typeof answer === "string" ? { content: answer } : answer);
      } catch (thrown) {
        const { notRun, uncertain } = dataOf(thrown);
        if (uncertain && !declared.readOnly)
          return toolResult({ content: messageOf(thrown), isError: true, uncertain: true });
        throw notRun === true ? new ToolError(messageOf(thrown)) : thrown;
      }
    },
  };
}
