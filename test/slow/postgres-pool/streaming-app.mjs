// An application whose model streams one reply. As a worker's `--app`, it stops for good halfway through.
import { setTimeout as sleep } from "node:timers/promises";
import { AgentHarness, ok } from "belay-harness";

/** The second part is longer than one notification holds. */
export const REPLY = ["One, ", `${"twö😀 ".repeat(3000)}, `, "three, ", "four."];

export const streaming = (parts) => (session) => {
  async function generate(_request, { update }) {
    for (const delta of REPLY.slice(0, parts)) {
      await sleep(200);
      update({ type: "text_delta", delta });
    }
    if (parts < REPLY.length) await new Promise(() => {});
    return ok({ content: [{ type: "text", text: REPLY.join("") }], stopReason: "stop" });
  }
  return AgentHarness.create({ session, model: { provider: "test", id: "streaming", generate } });
};

export default streaming(2);
