import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import { ErrorCode, McpError, ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import manifest from "../../../package.json" with { type: "json" };
import { err, type JsonObject, messageOf, ok, type Result, type ToolContext } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import type { Server } from "./config.js";
import { type Link, within } from "./link.js";

/** What all servers share. */
export interface Settings {
  cwd: string;
  timeoutMs: number;
  connectTimeoutMs: number;
}

/** Why a call has no result, and whether the server may have carried it out all the same. */
export interface CallFailure {
  message: string;
  mayHaveRun: boolean;
}

interface Peer {
  client: Client;
  link: Link;
}

const MAX_CALL_MS = 3_600_000;
const MAX_PING_MS = 10_000;
const MAX_TOOLS = 10_000;

/**
 * One server, over however many links it takes. A call is sent at most once. Replies are read loosely, since the
 * SDK's schemas refuse a whole list for one odd tool, and the whole result of a finished call for one odd block.
 */
export class Connection {
  readonly #server: Server;
  readonly #settings: Settings;
  readonly #timeoutMs: number;
  readonly #links = new Set<Link>();
  #peer: Peer | undefined;
  #preparing: Promise<Peer> | undefined;
  #inFlight = 0;
  /** A call went unanswered, so the server may be stuck. */
  #doubtful = false;
  #closed = false;

  constructor(server: Server, settings: Settings) {
    this.#server = server;
    // A timer that is set too far ahead fires at once.
    this.#settings = { ...settings, connectTimeoutMs: Math.min(settings.connectTimeoutMs, MAX_CALL_MS) };
    this.#timeoutMs = Math.min(server.timeoutMs ?? settings.timeoutMs, MAX_CALL_MS);
  }

  /** Connects, and returns the server's tools as it describes them. */
  async listTools(): Promise<unknown[]> {
    const { client, link } = await this.#ready();
    const tools: unknown[] = [];
    if (!client.getServerCapabilities()?.tools) return tools;
    const deadline = performance.now() + this.#settings.connectTimeoutMs;
    const cursors = new Set<unknown>();
    let cursor: unknown;
    do {
      cursors.add(cursor);
      const request = { method: "tools/list", params: cursor ? { cursor } : {} };
      const timeout = Math.max(deadline - performance.now(), 0);
      const page = await client.request(request, ResultSchema, { timeout }).catch((error) => {
        throw new Error(`Its tools could not be listed. ${explain(error, link)}`);
      });
      if (!Array.isArray(page.tools)) throw new Error("Its reply to tools/list holds no list of tools.");
      if (Math.max(tools.length + page.tools.length, cursors.size) > MAX_TOOLS) {
        throw new Error("Its list of tools is over the limit of 10,000.");
      }
      tools.push(...page.tools);
      cursor = page.nextCursor;
    } while (cursor && !cursors.has(cursor));
    return tools;
  }

  /** Calls a tool, reconnecting first if need be. `asTask` is for a tool that the server runs only as a task. */
  async call(
    tool: { name: string; asTask: boolean },
    args: JsonObject,
    { signal, update }: Pick<ToolContext, "signal" | "update">,
  ): Promise<Result<Record<string, unknown>, CallFailure>> {
    // The SDK never stops listening to a signal, and would cancel finished calls when the run's one fires.
    const abort = new AbortController();
    const aborted = new Promise<undefined>((resolve) =>
      abort.signal.addEventListener("abort", () => resolve(undefined)),
    );
    const onAbort = () => abort.abort("The call was aborted.");
    signal.addEventListener("abort", onAbort);
    let peer: Peer | undefined;
    try {
      if (!signal.aborted) peer = await Promise.race([this.#ready(), aborted]);
      if (!peer) throw new Error("The call was aborted.");
      this.#inFlight++;
      const options: RequestOptions = {
        signal: abort.signal,
        onprogress: update,
        timeout: this.#timeoutMs,
        resetTimeoutOnProgress: true,
        maxTotalTimeout: MAX_CALL_MS,
      };
      const params = { name: tool.name, arguments: args, ...(tool.asTask && { task: {} }) };
      const result = await peer.client.request({ method: "tools/call", params }, ResultSchema, options);
      if (!tool.asTask || !isObject(result.task)) return ok(result);
      return await taskResult(peer, String(result.task.taskId), options);
    } catch (error) {
      const mayHaveRun = peer !== undefined && !isTurnedAway(error);
      if (peer && !isAnswer(error)) this.#doubtful = true;
      return err({ message: signal.aborted ? "The call was aborted." : explain(error, peer?.link), mayHaveRun });
    } finally {
      if (peer) this.#inFlight--;
      signal.removeEventListener("abort", onAbort);
    }
  }

  /** Ends the server's process or session. Later calls fail. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#links].map((link) => this.#end(link)));
  }

  #ready(): Promise<Peer> {
    this.#preparing ??= this.#prepare().finally(() => {
      this.#preparing = undefined;
    });
    return this.#preparing;
  }

  async #prepare(): Promise<Peer> {
    const old = this.#peer;
    // An HTTP server can restart unseen. Asking first is what lets a call with effects be sent only once.
    const mustAsk = this.#doubtful || (this.#server.address.type !== "stdio" && this.#inFlight === 0);
    this.#doubtful = false;
    if (old?.client.transport && !this.#closed && !(mustAsk && (await this.#ping(old)) !== "alive")) return old;
    if (old) await this.#end(old.link);
    this.#peer = undefined;
    this.#peer = await this.#open();
    return this.#peer;
  }

  async #open(): Promise<Peer> {
    const { address } = this.#server;
    const { cwd, connectTimeoutMs } = this.#settings;
    const makeLink =
      address.type === "stdio"
        ? (await import("./stdio.js")).stdioLink.bind(null, address, cwd)
        : (await import("./http.js")).httpLink.bind(null, address);
    if (this.#closed) throw new Error("The connection to it was closed.");
    const link = makeLink();
    this.#links.add(link);
    const peer = { link, client: new Client({ name: "belay", version: manifest.version }) };
    try {
      // The SDK's own limit covers the first request, but not the steps before and after it.
      const connected = peer.client.connect(link.transport, { timeout: MAX_CALL_MS });
      await within(connectTimeoutMs, connected);
      if ((await Promise.race([connected, "late"])) === "late") {
        throw new Error(`It did not answer within ${connectTimeoutMs / 1000} s of starting.`);
      }
    } catch (error) {
      await this.#end(link);
      throw new Error(`Could not connect. ${explain(error, link)}`);
    }
    if (address.type !== "stdio") this.#watch(peer);
    return peer;
  }

  /** When a reply's stream breaks, the SDK leaves its call waiting. If the server is gone, this fails it at once. */
  #watch(peer: Peer): void {
    let asking = false;
    peer.client.onerror = async () => {
      if (asking || this.#inFlight === 0) return;
      asking = true;
      if ((await this.#ping(peer)) === "gone") await this.#end(peer.link);
      asking = false;
    };
  }

  #ping({ client }: Peer): Promise<"alive" | "silent" | "gone"> {
    return client.request({ method: "ping" }, ResultSchema, { timeout: Math.min(this.#timeoutMs, MAX_PING_MS) }).then(
      () => "alive",
      (error) => (isAnswer(error) ? "alive" : codeOf(error) === ErrorCode.RequestTimeout ? "silent" : "gone"),
    );
  }

  async #end(link: Link): Promise<void> {
    await link.close();
    this.#links.delete(link);
  }
}

/** Waits for a task that has started, so that no failure here shows that it did not run. */
async function taskResult({ client, link }: Peer, taskId: string, options: RequestOptions) {
  try {
    return ok(await client.request({ method: "tasks/result", params: { taskId } }, ResultSchema, options));
  } catch (error) {
    client.request({ method: "tasks/cancel", params: { taskId } }, ResultSchema).catch(() => {});
    return err({ message: explain(error, link), mayHaveRun: true });
  }
}

function codeOf(error: unknown): unknown {
  return isObject(error) ? error.code : undefined;
}

/** Whether an error is the server's own reply. */
function isAnswer(error: unknown): boolean {
  return error instanceof McpError && ![ErrorCode.ConnectionClosed, ErrorCode.RequestTimeout].includes(error.code);
}

/** Whether a request was refused before it could reach a tool. Any other error may have come halfway through it. */
function isTurnedAway(error: unknown): boolean {
  const { ParseError, InvalidRequest, MethodNotFound, InvalidParams } = ErrorCode;
  const refusals: unknown[] = [ParseError, InvalidRequest, MethodNotFound, InvalidParams, 401, 403, 404, 405, 413, 429];
  return refusals.includes(codeOf(error)) || (error instanceof Error && codeOf(error.cause) === "ECONNREFUSED");
}

function explain(error: unknown, link: Link | undefined): string {
  let message = messageOf(error).replace(/^(?:MCP error -\d+: )+/, "");
  if (isAnswer(error)) return message;
  const code = codeOf(error);
  if (typeof code === "number" && code > 0) message = `HTTP ${code}: ${message}`;
  if (error instanceof Error && error.cause) message += ` (${codeOf(error.cause) ?? messageOf(error.cause)})`;
  return `${message.slice(0, 4000).replace(/\.?\s*$/, ".")} ${link?.lastWords() ?? ""}`.trim();
}
