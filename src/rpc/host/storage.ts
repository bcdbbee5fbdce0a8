import { err, ok, SessionError, type Storage, type StorageHandle } from "../../core/ports/index.js";
import type { Host } from "./host.js";
import { nothing, portResult } from "./port.js";

const result = portResult(SessionError, [
  "storage_failed",
  "session_locked",
  "session_fenced",
  "session_not_found",
  "session_closed",
  "session_read_only",
  "session_corrupt",
  "unsupported_format",
  "not_a_store",
]);

/** A store that the host keeps. */
export function hostStorage(host: Host, paths?: readonly string[]): Storage {
  return {
    paths,
    list: () => result(host.ask("storage/list", {})),
    delete: (sessionId) => result(host.ask("storage/delete", { sessionId }).then(nothing)),
    open(sessionId, { readOnly = false } = {}) {
      const at = { sessionId, handle: host.newId() };
      return result(host.ask("storage/open", { ...at, readOnly }).then(() => hostHandle(host, at, readOnly)));
    },
  };
}

/** Whatever can be refused without the host is, so that a host has less to get right. */
function hostHandle(host: Host, at: { sessionId: string; handle: number }, readOnly: boolean): StorageHandle {
  let isClosed = false;
  const refuse = async (code: SessionError["code"], state: string) =>
    err(new SessionError(code, `Session ${JSON.stringify(at.sessionId)} is ${state}.`));
  const whileOpen = <T>(request: () => Promise<T>) =>
    isClosed ? refuse("session_closed", "closed") : result(request());
  return {
    append: (items, { expectedSeq, sync }) =>
      readOnly && !isClosed
        ? refuse("session_read_only", "open only for reading")
        : whileOpen(() => host.ask("storage/append", { ...at, items, expectedSeq, sync }).then(nothing)),
    read: (query) => whileOpen(() => host.ask("storage/read", { ...at, ...query })),
    latest: (keyPrefix) => whileOpen(() => host.ask("storage/latest", { ...at, keyPrefix })),
    async close() {
      if (isClosed || host.isGone) return ok();
      isClosed = true;
      return result(host.ask("storage/close", at).then(nothing));
    },
  };
}
