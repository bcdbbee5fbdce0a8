import { readSettings } from "../../agent/settings.js";
import type { QueuedPrompt } from "../../pool/queued-prompts.js";
import type { Options } from "../options.js";
import { queuedIn } from "../pool-client.js";
import { settleCommand, uncertainLines } from "../report.js";
import { readSession } from "../store.js";
import { coloursOf, oneLine, print, printJson, safe } from "../terminal.js";
import { entryLines, queuedLine, waitingLines } from "../transcript.js";

/** `belay show`. */
export default function show(options: Options): Promise<void> {
  return readSession(options, async (session) => {
    const { lane, leafId, operation } = await session.status(options.lane);
    const [name, settings, entries, uncertain] = await Promise.all([
      session.getName(),
      readSettings(session),
      session.getBranch(leafId),
      session.uncertainCalls(),
    ]);
    const lanes = await Promise.all((await session.lanes()).map((other) => session.status(other)));
    const hasBegun = ({ lane, runId }: QueuedPrompt) =>
      lanes.some((it) => it.lane === lane && it.operation?.runId === runId);
    const queued = (await queuedIn(session, options)).filter((prompt) => !hasBegun(prompt));
    const { outcome } = (await session.records({ lane })).findLast((it) => it.type === "operation_finished") ?? {};
    if (options.json)
      return printJson({ id: session.id, name, settings, lanes, lane, entries, uncertain, queued, outcome });

    const { dim, red, yellow } = coloursOf(process.stdout);
    print(dim(oneLine([`Session ${session.id}`, name, settings.model, settings.cwd].filter(Boolean).join(" · "), 300)));
    const others = lanes.map((other) => other.lane).filter((other) => other !== lane);
    if (others.length > 0) print(dim(oneLine(`Lane ${lane}. Other lanes: ${others.join(", ")}`, 300)));
    for (const entry of entries) for (const line of entryLines(entry)) print(line);
    const error = !operation && outcome?.error;
    if (error) print(red(safe(`\nThe last run failed (${error.code}): ${error.message}`)));
    const waiting = [
      ...lanes.flatMap(waitingLines),
      ...queued.map(queuedLine),
      ...uncertainLines(uncertain, settleCommand(session.id, options)),
    ];
    if (waiting.length > 0) print(`\n${yellow(safe(waiting.join("\n")))}`);
  });
}
