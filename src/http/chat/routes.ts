import { MAIN } from "../../core/state/checkpoint.js";

import { readJson } from "../body.js";
import { Call, type Routes } from "../call.js";
import { PRIVATE } from "../errors.js";
import { history } from "./history.js";
import { ChatReader } from "./reader.js";
import { parseChatRequest } from "./request.js";
import { send } from "./send.js";
import { isAsleep, ReplyStream } from "./stream.js";

/** The routes of the AI SDK's `useChat`. A chat is the main lane of the session that has its id. */
export const CHAT_ROUTES: Routes = {
  async "POST /chat"({ site, request }) {
    // The history holds tools' output, whose numbers are not taken.
    const chat = parseChatRequest(await readJson(request, site.maxBodyBytes, false));
    const call = new Call(site, request, { id: chat.sessionId });
    return new ReplyStream(call, await send(call, chat)).respond();
  },
  "GET /chat/:id": history,
  "GET /chat/:id/stream": resume,
};

/** The reply that is being written, from its start. 204 if there is none. */
async function resume(call: Call): Promise<Response> {
  await call.authorize({ action: "read", lane: MAIN });
  const run = await call.pool.lane(call.sessionId).current();
  const nothing = new Response(null, { status: 204, headers: PRIVATE });
  if (!run) return nothing;
  const found = await call.findRun(MAIN, run.runId);
  if (typeof found === "object" && found.status === "suspended") return nothing;
  const reader = await call.read((opened) => new ChatReader(1).read(opened));
  const { lastReply } = reader.transcript;
  if (lastReply && isAsleep(lastReply)) return nothing;
  return new ReplyStream(call, {
    find: ({ turns }) =>
      turns.filter((turn) => turn.role === "assistant").findLast((reply) => reply.run.runId === run.runId),
    rest: (signal) => run.wait({ signal }),
    reader,
  }).respond();
}
