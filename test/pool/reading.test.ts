import { err, memoryStorage, ok, Session, SessionError, unwrap } from "belay-harness";
import { expect, test } from "vitest";
import { readSession, waitingRequests } from "../../src/pool/reading.js";
import type { Request } from "../../src/pool/request.js";

test("a read that fails does not hide a request in the mailbox", async () => {
  const storage = memoryStorage();
  await (await Session.open(storage, "s")).close();
  const request: Request = { kind: "prompt", lane: "main", runId: "r", messages: [], options: {} };
  const mailbox = { read: async () => [{ id: "1", request }] };

  for (let fatal = 1, hasFailed = true; hasFailed; fatal++) {
    let reads = 0;
    async function open(id, how) {
      const handle = unwrap(await storage.open(id, how));
      const latest = async (prefix) =>
        ++reads === fatal ? err(new SessionError("storage_failed", "The store is down.")) : handle.latest(prefix);
      return ok({ ...handle, latest });
    }
    const found = readSession({ ...storage, open }, "s", (session) => waitingRequests(session, mailbox));
    const result = await found.catch((error) => error.code);
    hasFailed = reads >= fatal;
    expect(result, `read ${fatal}`).toEqual(hasFailed ? "storage_failed" : [request]);
  }
});
