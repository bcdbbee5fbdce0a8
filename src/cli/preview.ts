import { fileChangeOf } from "../agent/file-change.js";
import { CONSENT_REASON } from "../agent/guards.js";
import type { PendingCall } from "../core/session/records.js";
import type { CommandAgent } from "./agent.js";
import { coloursOf, safe } from "./terminal.js";

const DIFF_TIMEOUT_MS = 1000;

/** All that an approval would allow, uncut and safe to print: the command, the diff or the arguments. */
export async function preview(agent: CommandAgent, call: PendingCall): Promise<string> {
  const { bold, green, red, yellow } = coloursOf(process.stderr);
  const [title, lines] = await contentsOf(agent, call);
  const body = safe(lines.join("\n")).split("\n");
  const colour = (line: string) =>
    call.toolName === "bash" ? line : ({ "+": green, "-": red }[line[0] ?? ""] ?? String)(line);
  const reason = call.reason && call.reason !== CONSENT_REASON ? [yellow(safe(call.reason))] : [];
  return [bold(safe(title)), ...body.map((line) => `  ${colour(line)}`), ...reason].join("\n");
}

async function contentsOf({ settings, workplace }: CommandAgent, call: PendingCall): Promise<[string, string[]]> {
  const { toolName, args } = call;
  if (toolName === "bash" && typeof args.command === "string")
    return [`bash, in ${settings.cwd}`, [`$ ${args.command}`]];
  const change = await fileChangeOf(workplace.env, call);
  if (!change) return [toolName, [JSON.stringify(args, null, 2)]];
  const title = `${toolName} ${JSON.stringify(args.path)}${change.before === undefined ? ", replacing all of it" : ""}`;
  // An edit keeps the file's line endings, so showing them would only hide the change.
  const shown = (text: string) => (toolName === "edit" ? text.replaceAll("\r\n", "\n") : text);
  return [title, await difference(shown(change.before ?? ""), shown(change.after))];
}

async function difference(before: string, after: string): Promise<string[]> {
  const { structuredPatch } = await import("diff");
  const patch = structuredPatch("", "", before, after, "", "", { context: 3, timeout: DIFF_TIMEOUT_MS });
  const marked = (mark: string, text: string) => text.split("\n").map((line) => mark + line);
  if (!patch) return [...marked("-", before), ...marked("+", after)];
  return patch.hunks.flatMap(({ lines }, index) => [
    ...(index > 0 ? ["…"] : []),
    ...lines.filter((line) => line[0] !== "\\"),
  ]);
}
