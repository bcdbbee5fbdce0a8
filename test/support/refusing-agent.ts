// An agent on a server that refuses by a rule of its own.
import { served } from "../adapters/models/fixtures.js";
import { call, rig, spyTool } from "./rig.js";

export const POISON = "zebra-17";
export const wire = (request) => JSON.stringify(request.body);
export const imagesIn = ({ messages }) => messages.reduce((sum, { images }) => sum + images, 0);
export const filler = (chars) => "some plain words\n".repeat(chars / 17);
export const concessions = (r) => r.events.flatMap((event) => (event.type === "concession" ? event.message : []));
export const storedMessages = async (r) =>
  (await r.harness.session.getBranch()).flatMap(({ message }) => message ?? []);

/** An agent whose model calls `fetch` when told to, on a server that answers `refusal` to whatever `breaks` its rule. */
export async function agentOn(
  provider,
  breaks,
  { outputs = [], refusal = { status: 400, error: "Computer says no." }, ...options } = {},
) {
  let owed = 0;
  const { model, server, sent } = await served(provider, (request) => {
    if (breaks(request)) return refusal;
    if (/Reply with OK\.$/.test(request.messages.at(-1).text) || request.tools.length === 0) return "OK";
    const isPlainest = request.body.tools.some((tool) => JSON.stringify(tool).includes("follow this schema"));
    return !isPlainest && owed-- > 0 ? { thinking: "Hmm", ...call("fetch") } : "done";
  });
  const tool = spyTool("fetch", { execute: (_args, _ctx, count) => outputs[count - 1] ?? "fetched" });
  const r = rig([], { model, tools: [tool], thinkingLevel: "low", ...options });
  await r.open();
  const ask = (input, fetches = 0) => {
    owed = fetches;
    return r.harness.prompt(input);
  };
  return Object.assign(r, { ask, server, sent, tool });
}
