import type { Session } from "../../core/session.js";
import type { Exported } from "../../core/transfer/transfer.js";
import type { Host } from "./host.js";

// A session can be larger than any one message.

const PAGE_CHARS = 1024 * 1024;

/** Hands a session's export to a host page by page or, without one, returns it whole. */
export async function exportTo(host: Host | undefined, session: Session): Promise<Exported[]> {
  const pieces: Exported[] = [];
  let size = 0;
  const flush = async () => host?.ask("export/write", { sessionId: session.id, pieces: pieces.splice(0) });
  for await (const piece of session.export()) {
    pieces.push(piece);
    if (host) size += JSON.stringify(piece).length;
    if (size < PAGE_CHARS) continue;
    size = 0;
    await flush();
  }
  if (pieces.length > 0) await flush();
  return pieces;
}

/** The pieces of an import, as the host gives them. */
export async function* piecesFrom(host: Host, sessionId: string): AsyncGenerator<unknown> {
  for (;;) {
    const pieces = await host.ask("import/read", { sessionId });
    if (pieces.length === 0) return;
    yield* pieces;
  }
}
