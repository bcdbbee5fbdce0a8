// Five ways in, as a newcomer would write them. One test type-checks this file and another runs it.
import { AgentHarness, createAgentSession, getModel, type Model, type Session, type Tool } from "belay-harness";

export async function withDefaults(print: (text: string) => void) {
  const { session } = await createAgentSession();
  session.subscribe((event) => {
    if (event.type === "message_update" && event.assistantMessageEvent.type === "text_delta") {
      print(event.assistantMessageEvent.delta);
    }
  });
  await session.prompt("Say hello.");
  return session;
}

export async function withChoices(cwd: string, agentDir: string) {
  const model = getModel("anthropic", "claude-sonnet-4-20250514");
  const { session } = await createAgentSession({ cwd, agentDir, model, thinkingLevel: "off", tools: ["read", "bash"] });
  return { session, outcome: await session.prompt("Run it.") };
}

interface Parts {
  session: Session;
  models: Model[];
  model: Model;
  tools: Tool[];
}

export async function withLanes(
  { session, models, model, tools }: Parts,
  thread: string,
  parentEntryId: string | null,
) {
  const { harness, suspended } = await AgentHarness.create({ session, models, model, tools });
  const side = await harness.createLane(`chat:${thread}`, parentEntryId);
  // biome-ignore lint/style/noNonNullAssertion: callers who expect a lookup that may miss write this, and it must compile
  const outcomes = [await side.prompt("On the side."), await harness.lane("main")!.prompt("On main.")];
  return { suspended, outcomes };
}

export function withHooks(harness: AgentHarness) {
  harness.hooks.on("before_tool", async (event) => {
    if (event.toolName === "bash") return { block: { reason: "No shell here." } };
  });
  harness.hooks.on("before_run", async (event) => ({
    messages: [...event.prompt, { role: "user", content: "Be brief." }],
  }));
}

export async function stepByStep({ session, models, model }: Parts) {
  const { harness } = await AgentHarness.create({ session, models, model, drive: "manual" });
  const lane = await harness.lane("main");
  await lane.prompt("Take it slowly.");
  const seen: string[] = [];
  for (let action = await lane.peekAction(); action; action = await lane.peekAction()) {
    seen.push(action.type);
    if (action.type === "provider_request" || action.type === "tool_call") await lane.executeAction();
  }
  return seen;
}
