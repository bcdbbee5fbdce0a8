// node server.mjs        STORE=postgres://… shares the work between several of these, each on its own PORT
import { serve } from "@hono/node-server";
import { AgentHarness, startPool } from "belay-harness";
import { httpHandler } from "belay-harness/http";
import { Hono } from "hono";
import { model } from "./model.mjs";
import { site, userOf } from "./site.mjs";
import { tools } from "./tools.mjs";

const { STORE = "sqlite:support.db", PORT = 3000 } = process.env;
const systemPrompt = "You are the support desk of a shop. If you lack an order's number, ask for it.";

const pool = await startPool({
  store: STORE,
  harness: (session) => AgentHarness.create({ session, model, tools, systemPrompt, budget: { turns: 20 } }),
});

const agent = httpHandler({
  pool,
  authorize(request, { action, lane = "main" }) {
    const user = userOf(request);
    if (!user) return false;
    if (user.isStaff) return { by: user.name };
    // A customer talks in their own sessions, and approves nothing.
    const mayDo = lane === "main" && ["read", "prompt", "answer", "abort"].includes(action);
    return mayDo && { by: user.name, prefix: `${user.name}/`, context: { customer: user.name } };
  },
});

const app = new Hono().mount("/agent", agent).route("/", site);
const server = serve({ fetch: app.fetch, port: Number(PORT), hostname: "127.0.0.1" }, ({ port }) =>
  console.log(`The support desk is at http://127.0.0.1:${port}`),
);

process.once("SIGTERM", async () => {
  server.close();
  await pool.close();
  server.closeAllConnections();
});
