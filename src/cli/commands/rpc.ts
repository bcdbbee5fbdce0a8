import { AgentHarnessError } from "../../entry/index.js";
import { openRpcDocument, type RpcOptions, serveRpc } from "../../entry/rpc.js";
import { checkExtensions, connectServers } from "../agent.js";
import { explain } from "../errors.js";
import { loadExtensions } from "../extensions.js";
import { budgetOf, type Options } from "../options.js";
import { modelOf, resolveSettings, saveSettings } from "../settings.js";
import { outputStream } from "../stdout.js";
import { print } from "../terminal.js";

/** How long a signal waits for a host that does not read. */
const SIGNAL_GRACE_MS = 3000;

/** Speaks JSON-RPC on stdio until stdin closes. */
export default async function rpc(options: Options & Pick<RpcOptions, "framing"> & { schema?: boolean }) {
  if (options.schema) return print(JSON.stringify(openRpcDocument(), null, 2));
  const extensions = await loadExtensions(options.extension);
  const mcp = await connectServers(options, { cwd: options.cwd });
  const server = serveRpc({
    input: process.stdin,
    output: outputStream(),
    framing: options.framing,
    lane: options.lane,
    defaults: defaultsOf(options),
    extensions,
    tools: mcp.tools,
    prepare: keepingSettings(options),
  });
  const stop = () => {
    server.close().catch(() => {});
    setTimeout(() => process.exit(1), SIGNAL_GRACE_MS);
  };
  process.on("SIGTERM", stop).on("SIGINT", stop).on("SIGHUP", stop);
  await server.closed.finally(mcp.close);
}

function defaultsOf(options: Options): RpcOptions["defaults"] {
  const { store, model, baseUrl, contextWindow, systemPrompt, cwd, tools } = options;
  return {
    ...{ store, model, baseUrl, contextWindow, systemPrompt, cwd, tools },
    sessionId: options.session,
    thinkingLevel: options.thinking,
    skillDirs: options.skills,
    env: options.env,
    budget: budgetOf(options),
  };
}

/** Keeps a session's settings as the other commands do, so that either can go on with what the other began. */
function keepingSettings(options: Options): RpcOptions["prepare"] {
  return async (session, { params, extensions = [], tools }) => {
    const { model, baseUrl, contextWindow, thinkingLevel: thinking, systemPrompt, cwd, hostAdapters = [] } = params;
    const ownModel = !hostAdapters.includes("model") && !model?.startsWith("host/");
    const ownFiles = !hostAdapters.includes("fileSystem");
    try {
      const settings = await resolveSettings(session, {
        ...{ thinking, systemPrompt, extension: options.extension, tools: params.tools ?? [] },
        ...(ownModel && { model, baseUrl, contextWindow }),
        ...(ownFiles && { cwd, skills: params.skillDirs }),
      });
      checkExtensions(settings, options);
      const kept = { ...params, thinkingLevel: settings.thinking, cwd: ownFiles ? settings.cwd : cwd };
      if (ownModel && settings.model) {
        const { provider } = modelOf(settings);
        kept.model = settings.model;
        kept.baseUrl = settings.baseUrls?.[provider] ?? undefined;
        kept.contextWindow = settings.contextWindows?.[settings.model];
      }
      return { params: kept, tools, extensions: [...extensions, () => saveSettings(session, settings)] };
    } catch (cause) {
      throw (cause as Error).name === "Error" ? new AgentHarnessError("invalid_argument", explain(cause)) : cause;
    }
  };
}
