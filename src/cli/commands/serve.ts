import { serveLocally } from "../../http/local-server.js";
import { reportError, UsageError } from "../errors.js";
import { type PoolOptions, runPool } from "../run-pool.js";
import { note, print, printJson } from "../terminal.js";

/** `belay serve`. */
export default async function serve(options: PoolOptions & { port?: string; host?: string }): Promise<number> {
  const { host, port = "4747", by = process.env.USER || process.env.USERNAME } = options;
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) throw new UsageError("--port must be from 0 to 65535.");
  const token = process.env.BELAY_TOKEN?.trim();
  if (token === "") throw new UsageError("BELAY_TOKEN is empty. Give it a secret, or unset it to get a random one.");

  return runPool(options, async (pool) => {
    const server = await serveLocally({ pool, host, port: Number(port), token, by, onError: reportError }).catch(
      (error) => {
        throw new Error(`Cannot listen there: ${error.message}. Choose another --port or --host.`);
      },
    );
    const { url, link } = server;
    if (options.json) printJson({ type: "listening", url, link });
    else {
      note("The console is at this link, which signs you in. Keep it to yourself.", "dim");
      print(link);
    }
    return server;
  });
}
