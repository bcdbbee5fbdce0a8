import type { Client } from "@modelcontextprotocol/client";
import manifest from "../../../package.json" with { type: "json" };
import { err, type JsonObject, ok, type Result, type ToolContext } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import type { Server } from "./config.js";
import { explain, isAnswer, isRefusal } from "./errors.js";
import { type Link, within } from "./link.js";
import { callTool, type Listed, listTools, ping, watchTools } from "./requests.js";
import { loadStdioSdk, sdk } from "./sdk.js";

/** What all servers share. */
export interface Settings {
  cwd: string;
  timeoutMs: number;
  connectTimeoutMs: number;
}

/** What a server says of itself. */
export interface Description {
  tools: unknown[];
  instructions: string;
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

/** `legacy` opens with `initialize`. `auto` first asks whether the server speaks 2026-07-28 or later. */
type Opening = "legacy" | "auto";

const MAX_CALL_MS = 3_600_000;
const MAX_PING_MS = 10_000;

/** One server, over however many links it takes. A call is sent at most once. */
export class Connection {
  readonly #server: Server;
  readonly #settings: Settings;
  readonly #timeoutMs: number;
  readonly #onChange: () => void;
  readonly #links = new Set<Link>();
  #peer: Peer | undefined;
  #preparing: Promise<Peer> | undefined;
  #inFlight = 0;
  /** A call went unanswered, so the server may be stuck. */
  #mayBeStuck = false;
  #closed = false;

  /** `onChange` is called when the server's tools may have changed: it says so, or it has been restarted. */
  constructor(server: Server, settings: Settings, onChange: () => void) {
    this.#server = server;
    // A timer that is set too far ahead fires at once.
    this.#settings = { ...settings, connectTimeoutMs: Math.min(settings.connectTimeoutMs, MAX_CALL_MS) };
    this.#timeoutMs = Math.min(server.timeoutMs ?? settings.timeoutMs, MAX_CALL_MS);
    this.#onChange = onChange;
  }

  /** Asks for the server's tools. It connects only the first time: after that it is for a call to restart a server. */
  async describe(): Promise<Description> {
    const { client, link } = this.#peer ?? (await this.#ready());
    const tools = await listTools(client, this.#settings.connectTimeoutMs).catch((error) => {
      throw new Error(`Its tools could not be listed. ${explain(error, link)}`);
    });
    return { tools, instructions: client.getInstructions()?.trim() ?? "" };
  }

  /** Calls a tool, reconnecting first if need be. */
  async call(
    tool: Listed,
    args: JsonObject,
    { signal, update }: Pick<ToolContext, "signal" | "update">,
  ): Promise<Result<Record<string, unknown>, CallFailure>> {
    let peer: Peer | undefined;
    try {
      signal.throwIfAborted();
      const ready = this.#ready();
      await within(MAX_CALL_MS, ready, signal);
      signal.throwIfAborted();
      peer = await ready;
      this.#inFlight++;
      const limits = { timeout: this.#timeoutMs, resetTimeoutOnProgress: true, maxTotalTimeout: MAX_CALL_MS };
      return ok(await callTool(peer.client, tool, args, { signal, onprogress: update, ...limits }));
    } catch (error) {
      if (peer && !isAnswer(error)) this.#mayBeStuck = true;
      const message = signal.aborted ? "The call was aborted." : explain(error, peer?.link);
      return err({ message, mayHaveRun: peer !== undefined && !isRefusal(error) });
    } finally {
      if (peer) this.#inFlight--;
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
    const mustAsk = this.#mayBeStuck || (this.#server.address.type !== "stdio" && this.#inFlight === 0);
    this.#mayBeStuck = false;
    if (old?.client.transport && !this.#closed && !(mustAsk && (await this.#ping(old)) !== "alive")) return old;
    if (old) await this.#end(old.link);
    // Some older programs exit or hang at any request before `initialize`, while an HTTP server just refuses it.
    this.#peer = await (this.#server.address.type === "http"
      ? this.#open("auto", "legacy")
      : this.#open("legacy", "auto"));
    if (old) this.#onChange();
    return this.#peer;
  }

  async #open(opening: Opening, otherwise?: Opening): Promise<Peer> {
    const { address } = this.#server;
    const { cwd, connectTimeoutMs } = this.#settings;
    const makeLink =
      address.type === "stdio"
        ? (await import("./stdio.js")).stdioLink.bind(null, await loadStdioSdk(), address, cwd)
        : (await import("./http.js")).httpLink.bind(null, address);
    if (this.#closed) throw new Error("The connection to it was closed.");
    const link = makeLink();
    this.#links.add(link);
    // Only a probe that has a second way behind it may give up early.
    const versionNegotiation = { mode: opening, probe: otherwise && { timeoutMs: connectTimeoutMs / 2 } };
    const client = new sdk.Client({ name: "belay", version: manifest.version }, { versionNegotiation });
    try {
      // The SDK's own limit covers the first request, but not the steps before and after it.
      const connected = client.connect(link.transport, { timeout: MAX_CALL_MS });
      await within(connectTimeoutMs, connected);
      if ((await Promise.race([connected, "late"])) === "late") {
        throw new Error(`It did not answer within ${connectTimeoutMs / 1000} s of starting.`);
      }
      await watchTools(client, this.#onChange);
    } catch (error) {
      await this.#end(link);
      if (otherwise && mayBeWrongEra(error)) return this.#open(otherwise);
      throw new Error(`Could not connect. ${explain(error, link)}`);
    }
    if (address.type !== "stdio") this.#failCallsIfGone({ client, link });
    return { client, link };
  }

  /** When a reply's stream breaks, the SDK leaves its call waiting. If the server is gone, this fails it at once. */
  #failCallsIfGone(peer: Peer): void {
    let asking = false;
    peer.client.onerror = async () => {
      if (asking || this.#inFlight === 0) return;
      asking = true;
      if ((await this.#ping(peer)) === "gone") await this.#end(peer.link);
      asking = false;
    };
  }

  #ping({ client }: Peer) {
    return ping(client, Math.min(this.#timeoutMs, MAX_PING_MS));
  }

  async #end(link: Link): Promise<void> {
    await link.close();
    this.#links.delete(link);
  }
}

/** Whether a server refused the way in which it was addressed, or could not cope with it. */
function mayBeWrongEra(error: unknown): boolean {
  const unanswered: unknown[] = [sdk.SdkErrorCode.EraNegotiationFailed, sdk.SdkErrorCode.RequestTimeout];
  return isAnswer(error) || (isObject(error) && unanswered.includes(error.code));
}
