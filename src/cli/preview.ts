import { readFile, realpath, stat } from "node:fs/promises";
import { resolve, sep } from "node:path";
import { CONSENT_REASON } from "../agent/guards.js";
import type { PendingCall } from "../core/session/records.js";
import type { CommandAgent } from "./agent.js";
import { coloursOf, safe } from "./terminal.js";

const LARGEST_COMPARED = 2 ** 20;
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

async function contentsOf(agent: CommandAgent, { toolName, args }: PendingCall): Promise<[string, string[]]> {
  const { command, path, content, oldText, newText } = args;
  const title = `${toolName} ${JSON.stringify(path)}`;
  if (toolName === "bash" && typeof command === "string") return [`bash, in ${agent.settings.cwd}`, [`$ ${command}`]];
  // A diff of one passage would hide what any further argument does.
  if (
    toolName === "edit" &&
    Object.keys(args).length === 3 &&
    typeof oldText === "string" &&
    typeof newText === "string"
  ) {
    const present = (await presentText(agent, String(path)).catch(() => undefined))?.replaceAll("\r\n", "\n");
    const around = present?.split(oldText) ?? [];
    // Where the passage is not there exactly once, the file's lines would only be a guess.
    return [
      title,
      await (around.length === 2
        ? difference(around.join(oldText), around.join(newText))
        : difference(oldText, newText)),
    ];
  }
  if (toolName === "write" && typeof path === "string" && typeof content === "string") {
    const present = await presentText(agent, path).catch(() => "");
    return [present === undefined ? `${title}, replacing all of it` : title, await difference(present ?? "", content)];
  }
  return [toolName, [JSON.stringify(args, null, 2)]];
}

/** Undefined for a file that is not ours to open. Closing one of the store's would release its lock. */
async function presentText({ settings, storage }: CommandAgent, path: string): Promise<string | undefined> {
  const root = await realpath(settings.cwd ?? ".");
  const real = await realpath(resolve(root, path));
  const info = await stat(real);
  const allowed = real.startsWith(root + sep) && !storage.paths?.some((own) => real.startsWith(own));
  return allowed && info.isFile() && info.size <= LARGEST_COMPARED ? readFile(real, "utf8") : undefined;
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
