import { connectServers } from "../../agent/mcp.js";
import { defined } from "../../agent/models.js";
import { openRpcDocument } from "../../rpc/protocol/openrpc.js";
import { type RpcOptions, serveRpc } from "../../rpc/server.js";
import { reportProblems, settingsOf } from "../agent.js";
import { loadExtensions } from "../extensions.js";
import { budgetOf, type Options } from "../options.js";
import { outputStream } from "../stdout.js";
import { print } from "../terminal.js";

/** How long a signal waits for a host that does not read. */
const SIGNAL_GRACE_MS = 3000;

/** Speaks JSON-RPC on stdio until stdin closes. */
export default async function rpc(options: Options & Pick<RpcOptions, "framing"> & { schema?: boolean }) {
  if (options.schema) return print(JSON.stringify(openRpcDocument(), null, 2));
  const extensions = await loadExtensions(options.extension);
  const mcp = await connectServers({ configs: options.mcp, needsApproval: true, cwd: options.cwd });
  reportProblems(mcp.problems);
  const { store, session: sessionId, env } = options;
  const { choice, ...settings } = settingsOf(options);
  const server = serveRpc({
    input: process.stdin,
    output: outputStream(),
    framing: options.framing,
    lane: options.lane,
    defaults: { ...defined(choice), ...settings, store, sessionId, env, budget: budgetOf(options) },
    extensions,
    sharedMcp: mcp,
    codeFiles: [...(options.extension ?? []), ...(options.mcp ?? [])],
  });
  const stop = () => {
    server.close().catch(() => {});
    setTimeout(() => process.exit(1), SIGNAL_GRACE_MS);
  };
  process.on("SIGTERM", stop).on("SIGINT", stop).on("SIGHUP", stop);
  await server.closed.finally(mcp.close);
}
