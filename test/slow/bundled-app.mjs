// A program to bundle: a pool on STORE, with a real provider's SDK, the built-in tools and the HTTP handler.
import { AgentHarness, getModel, startPool } from "belay-harness";
import { httpHandler } from "belay-harness/http";
import { nodeEnv } from "belay-harness/node";
import { builtinTools } from "belay-harness/tools";

export async function run(store, { BASE_URL: baseURL }) {
  const model = getModel("anthropic", "test", { baseURL, apiKey: "test-key" });
  const tools = builtinTools(nodeEnv());
  const pool = await startPool({ store, harness: (session) => AgentHarness.create({ session, model, tools }) });
  try {
    const submitted = await pool.lane("s").submit("Find the needle.", { runId: "first" });
    const { status, text, error } = await submitted.wait();
    const response = await httpHandler({ pool, authorize: () => true })(new Request("http://localhost/sessions"));
    return { status, text, error, sessions: (await response.json()).sessions.map(({ id }) => id) };
  } finally {
    await pool.close();
  }
}
