// An agent whose reply halts halfway, until the file "go" exists.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentHarness } from "belay-harness";

const model = {
  provider: "test",
  id: "halting",
  async generate(_request, { update }) {
    for (const delta of ["One ", "two ", "three"]) update({ type: "text_delta", delta });
    while (!existsSync("go")) await sleep(20);
    for (const delta of [" four ", "five."]) update({ type: "text_delta", delta });
    return { ok: true, value: "One two three four five." };
  },
};

export default (session) => AgentHarness.create({ session, model });
