import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { serveAcp } from "../../acp/server.js";
import { storageOf } from "../../agent/places.js";
import { applyChoices, equip } from "../agent.js";
import { explain } from "../errors.js";
import type { Options } from "../options.js";
import { outputStream } from "../stdout.js";

/** `belay acp`. */
export default async function acp(options: Options): Promise<void> {
  const storage = await storageOf(options.store);
  const server = serveAcp({
    stream: ndJsonStream(Writable.toWeb(outputStream()), Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>),
    version: createRequire(import.meta.url)("belay-harness/package.json").version,
    ...{ storage, explain },
    async equip(session, cwd, servers) {
      const agent = await equip(storage, session, { ...options, cwd }, servers);
      await applyChoices(agent, agent.harness);
      return agent;
    },
  });
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.once(signal, server.close);
  await server.closed;
}
