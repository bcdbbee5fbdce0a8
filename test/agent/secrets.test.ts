import { createAgentSession, memoryStorage } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { scriptedModel } from "belay-harness/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { tempTree } from "../support/temp-tree.js";

test.each(["postgres://u:open%20sesame@db/app", "postgres://u@db/app?password=open%20sesame"])(
  "the password in %s reaches no shell by default",
  async (url) => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("AS_WRITTEN", url).stubEnv("DECODED", "open sesame").stubEnv("OTHER", "harmless");
    const { session, harness } = await createAgentSession({
      storage: { ...memoryStorage(), secrets: postgresStorage(url).secrets },
      model: scriptedModel([
        { toolCalls: [{ name: "bash", args: { command: 'echo "[$AS_WRITTEN$DECODED$OTHER]"' } }] },
        "Done",
      ]),
      ...{ cwd: tempTree({}), discover: false, tools: ["bash"] },
    });
    await session.prompt("Go");
    expect(JSON.stringify(await harness.session.entries())).toContain("[harmless]");
    await session.close();
  },
);
