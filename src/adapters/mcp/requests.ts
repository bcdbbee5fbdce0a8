import { setTimeout as sleep } from "node:timers/promises";
import type { Client, RequestOptions, Tool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { type JsonObject, messageOf } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import { codeOf, isAnswer } from "./errors.js";
import { within } from "./link.js";
import { sdk } from "./sdk.js";

// What Belay asks of a connected server, in either era of the protocol: "modern" is 2026-07-28 and later.

/** A tool as its server lists it. */
export interface Listed extends Record<string, unknown> {
  name: string;
}

/** The SDK's schemas refuse a whole list for one odd tool, and the whole result of a finished call for one odd block. */
const ANY_RESULT = z.looseObject({});
const MAX_TOOLS = 10_000;
const ACKNOWLEDGE_MS = 1000;
const LONGEST_RELISTEN_MS = 60_000;

/** Every page of the server's tools, as it describes them. */
export async function listTools(client: Client, timeoutMs: number): Promise<unknown[]> {
  const tools: unknown[] = [];
  if (!client.getServerCapabilities()?.tools) return tools;
  const deadline = performance.now() + timeoutMs;
  const cursors = new Set<unknown>();
  let cursor: unknown;
  do {
    cursors.add(cursor);
    const request = { method: "tools/list", params: cursor ? { cursor } : {} };
    const page = await client.request(request, ANY_RESULT, { timeout: Math.max(deadline - performance.now(), 0) });
    if (!Array.isArray(page.tools)) throw new Error("Its reply holds no list of tools.");
    if (Math.max(tools.length + page.tools.length, cursors.size) > MAX_TOOLS) {
      throw new Error("The list is over the limit of 10,000.");
    }
    tools.push(...page.tools);
    cursor = page.nextCursor;
  } while (cursor && !cursors.has(cursor));
  return tools;
}

/** Sends a call once, and gives its result. */
export async function callTool(
  client: Client,
  { name, inputSchema, execution }: Listed,
  args: JsonObject,
  options: RequestOptions,
): Promise<Record<string, unknown>> {
  const params = { name, arguments: args };
  if (client.getProtocolEra() === "modern") {
    // The schema says which arguments go in headers too. Given one, the SDK never sends the call again.
    return client.callTool(params, { ...options, toolDefinition: { name, inputSchema } as Tool });
  }
  const asTask = isObject(execution) && execution.taskSupport === "required";
  const request = { method: "tools/call", params: { ...params, ...(asTask && { task: {} }) } };
  const result = await client.request(request, ANY_RESULT, options);
  if (!asTask || !isObject(result.task)) return result;
  const task = { taskId: String(result.task.taskId) };
  return client.request({ method: "tasks/result", params: task }, ANY_RESULT, options).catch((error) => {
    client.request({ method: "tasks/cancel", params: task }, ANY_RESULT).catch(() => {});
    // The task has started, so the error must lose any code that says that nothing ran.
    throw new Error(messageOf(error));
  });
}

/** Whether the server still answers. */
export function ping(client: Client, timeout: number): Promise<"alive" | "silent" | "gone"> {
  const method = client.getProtocolEra() === "modern" ? "server/discover" : "ping";
  return client.request({ method }, ANY_RESULT, { timeout }).then(
    () => "alive",
    (error) => (isAnswer(error) ? "alive" : codeOf(error) === sdk.SdkErrorCode.RequestTimeout ? "silent" : "gone"),
  );
}

/** Calls `onChange` whenever the server's tools may have changed, for as long as the client is connected. */
export async function watchTools(client: Client, onChange: () => void): Promise<void> {
  client.setNotificationHandler("notifications/tools/list_changed", onChange);
  if (client.getProtocolEra() !== "modern" || !client.getServerCapabilities()?.tools?.listChanged) return;
  // A modern server tells only those who listen, on a stream that a proxy or a restart can end.
  const listen = () => client.listen({ toolsListChanged: true });
  let opening = listen();
  void (async () => {
    for (let delayMs = 250; ; delayMs = Math.min(2 * delayMs, LONGEST_RELISTEN_MS)) {
      await opening.then(({ closed }) => closed).catch(() => {});
      await sleep(delayMs, undefined, { ref: false });
      if (!client.transport) return;
      opening = listen();
      opening.then(onChange, () => {});
    }
  })();
  await within(ACKNOWLEDGE_MS, opening);
}
