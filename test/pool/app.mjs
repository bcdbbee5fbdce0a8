// The application that the pool's tests run. A prompt such as "do pay read" is a plan: one call a turn, and then an
// answer that quotes all that the user has said. A session whose id starts with "deadly-" kills its worker there.
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentHarness, textOf } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";

const die = () => process.kill(process.pid, "SIGKILL") && new Promise(() => {});

/** Effects are lines of the file `ledger` in `dir`. The tool `hold` lasts until a file `release` is there. */
export function application(dir, { paceMs = 0, ...options } = {}) {
  const model = scriptedModel(async ({ messages }) => {
    if (paceMs) await sleep(paceMs);
    const said = (message) => (message.role === "user" ? [textOf(message.content)] : []);
    const start = messages.findLastIndex((message) => said(message)[0]?.startsWith("do "));
    const step = messages.slice(start).filter(({ role }) => role === "assistant").length;
    const name = start < 0 ? undefined : said(messages[start])[0].split(" ")[step + 1];
    if (!name) return messages.flatMap(said).join(" | ");
    return { text: `Now ${name}`, toolCalls: [{ name, args: { at: `${start}.${step}` } }] };
  });

  return async (session) => {
    if (session.id === "deadly-function") await die();
    const tool = (name, settings, work = () => sleep(paceMs)) => ({
      name,
      description: name,
      parameters: { type: "object" },
      ...settings,
      async execute({ at }, ctx) {
        const effect = { session: session.id, runId: ctx.runId, name, at, pid: process.pid, time: Date.now() };
        appendFileSync(join(dir, "ledger"), `${JSON.stringify(effect)}\n`);
        await work(ctx);
        return "ok";
      },
    });
    const hold = async ({ signal }) => {
      while (!existsSync(join(dir, "release"))) await sleep(50, undefined, { signal });
    };
    const tools = [
      tool("pay"),
      tool("read", { readOnly: true }),
      tool("ask", { needsApproval: true }),
      tool("hold", {}, hold),
      tool("hold_safely", { replay: "safe" }, hold),
      tool("nap", { replay: "safe" }, () => sleep(4000)),
      tool("crash", { replay: "safe" }, die),
    ];
    const made = await AgentHarness.create({ session, model, tools, ...options });
    if (session.id === "deadly-hook") made.harness.hooks.on("before_run_end", die);
    return made;
  };
}

export default application(process.env.APP_DIR, { paceMs: Number(process.env.APP_PACE_MS ?? 0) });
