import { isAbsolute, resolve } from "node:path";
import {
  type AgentConnection,
  agent,
  type AgentRequestHandlersByMethod as Handlers,
  type McpServer,
  PROTOCOL_VERSION,
  RequestError,
  type Stream,
} from "@agentclientprotocol/sdk";
import type { McpConfig } from "../adapters/mcp/options.js";
import type { AllowingAgent } from "../agent/allowances.js";
import { discard } from "../agent/places.js";
import { readSettings } from "../agent/settings.js";
import { check } from "../core/ports/check.js";
import { type Storage, textOf } from "../core/ports/index.js";
import { Session } from "../core/session.js";
import { Leases } from "../pool/leases.js";
import { listSessions } from "../pool/queries.js";
import { readSession } from "../pool/reading.js";
import { fromEditor, mcpConfigOf } from "./content.js";
import { EditorSession } from "./editor-session.js";

const TITLE_CHARACTERS = 80;
const ERROR_NUMBERS: Record<string, number> = { invalid_argument: -32602, session_not_found: -32002 };

export interface AcpOptions {
  stream: Stream;
  storage: Storage;
  version: string;
  /** Makes a session's agent, in the editor's directory and with its MCP servers. */
  equip(session: Session, cwd: string, servers: McpConfig[]): Promise<AllowingAgent>;
  /** Words an error for the user. */
  explain(error: unknown): string;
}

/** Speaks the Agent Client Protocol until the editor leaves. Open runs then stay resumable. */
export function serveAcp({ stream, storage, version, equip, explain }: AcpOptions) {
  const leases = new Leases<EditorSession>();

  async function open(id: string | undefined, { cwd, mcpServers }: { cwd: string; mcpServers: McpServer[] }) {
    check(isAbsolute(cwd), `cwd must be an absolute path, and is ${cwd}.`);
    const servers = mcpServers.length > 0 ? [mcpConfigOf(mcpServers)] : [];
    const lease = await leases.acquire(id, () => Session.open(storage, id, { create: id === undefined }));
    const make = async (session: Session) => new EditorSession(await equip(session, cwd, servers), connection.client);
    return lease.open.equip(make).catch(async (error) => {
      await lease.release(0);
      await discard(storage, lease.open.session);
      throw error;
    });
  }

  function find(sessionId: string): EditorSession {
    const found = leases.find(sessionId)?.agent;
    if (!found) throw RequestError.sessionNotFound(sessionId);
    return found;
  }

  const app = agent({ name: "belay" });
  /** The SDK would call any other error an internal one, and keep its words from the user. */
  const answer = <Method extends keyof Handlers>(method: Method, handle: Handlers[Method]) =>
    app.onRequest(method, (async (request: never) => {
      try {
        return await handle(request);
      } catch (error) {
        if (error instanceof RequestError) throw error;
        const { code } = (error ?? {}) as { code?: string };
        throw new RequestError(ERROR_NUMBERS[code ?? ""] ?? -32603, explain(error), { code });
      }
    }) as Handlers[Method]);

  answer("initialize", () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: "belay", title: "Belay", version },
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: { image: true, embeddedContext: true },
      mcpCapabilities: { http: true, sse: true },
      sessionCapabilities: { list: {}, close: {} },
    },
  }));
  answer("session/new", async ({ params }) => ({ sessionId: (await open(undefined, params)).harness.session.id }));
  answer("session/load", async ({ params }) => (await open(params.sessionId, params)).replay());
  answer("session/list", ({ params }) => list(storage, params.cwd, params.cursor ?? undefined));
  answer("session/prompt", async ({ params }) => ({
    stopReason: await find(params.sessionId).prompt(params.prompt.map(fromEditor)),
  }));
  answer("session/close", async ({ params }) => {
    await find(params.sessionId).cancel();
    await leases.find(params.sessionId)?.close();
    return {};
  });
  app.onNotification("session/cancel", ({ params }) => leases.find(params.sessionId)?.agent?.cancel());
  const connection: AgentConnection = app.connect(stream);

  return { close: () => connection.close(), closed: connection.closed.finally(() => leases.closeAll()) };
}

/** A page of the sessions in which something was said, newest first. One that cannot be read is passed over. */
async function list(storage: Storage, wanted: string | null | undefined, cursor: string | undefined) {
  const describe = async (session: Session) => {
    const { cwd } = await readSettings(session);
    if (!cwd || (wanted && cwd !== resolve(wanted))) return [];
    const first = (await session.getBranch()).find((entry) => entry.type === "message");
    if (!first) return [];
    const title = (await session.getName()) ?? textOf(first.message.content).slice(0, TITLE_CHARACTERS).toWellFormed();
    return [{ sessionId: session.id, cwd, title }];
  };
  const page = await listSessions(storage, { cursor });
  const sessions = [];
  for (const { id, updatedAt } of page.sessions) {
    for (const found of (await readSession(storage, id, describe).catch(() => undefined)) ?? [])
      sessions.push({ ...found, updatedAt: new Date(updatedAt).toISOString() });
  }
  return { sessions, nextCursor: page.cursor };
}
