import { allowancesOf, setAllowances } from "../../agent/allowances.js";
import { usable } from "../../agent/models.js";
import { standingOf } from "../../agent/standing.js";
import type { Lane } from "../../core/lane/lane.js";
import type { Outcome } from "../../core/session/records.js";
import { nameOf } from "../../core/setup/models.js";
import type { CommandAgent } from "../agent.js";
import { counted } from "../describe.js";
import { count } from "../options.js";
import { signalValue } from "../prompt.js";
import { coloursOf, note, oneLine } from "../terminal.js";
import type { Screen } from "./screen.js";
import { stopsOf } from "./tree.js";

const { bold, dim } = coloursOf(process.stdout);

/** Something typed after a slash. */
export interface SlashCommand {
  help: string;
  /** Whether it is an operation, which needs the lane to itself. */
  operates?: boolean;
  run(rest: string): Promise<Outcome | undefined> | Promise<void> | void;
}

/** The built-in commands, then the skills and templates whose names are free. */
export function slashCommands(
  agent: CommandAgent,
  lane: Lane,
  screen: Screen,
  startOver: () => void,
): Map<string, SlashCommand> {
  const commands = new Map<string, SlashCommand>();
  const add = (name: string, command: SlashCommand) => commands.has(`/${name}`) || commands.set(`/${name}`, command);
  const operation = (name: string, help: string, run: SlashCommand["run"]) => add(name, { help, run, operates: true });

  add("model", {
    help: "[PROVIDER/ID] show or change the model",
    async run(name) {
      if (name) await lane.setModel(usable(agent.models.get(name)));
      note(`Model: ${name || nameOf((await lane.snapshot()).model)}`, "dim");
    },
  });
  operation("compact", "[INSTRUCTIONS] summarise the older part of the conversation", async (instructions) => {
    const outcome = await lane.compact({ instructions: instructions || undefined });
    if (outcome.status === "completed")
      note(`Compacted to ${counted((await lane.snapshot()).contextTokens, "token")}.`, "dim");
    return outcome;
  });
  operation("tree", "[N] show the conversation's branches, or go to a place in them", (rest) =>
    tree(agent, lane, screen, rest),
  );
  operation("resume", "[TURNS] go on with a suspended run, up to this many turns", (turns) =>
    lane.resume({ budget: { turns: turns ? count(turns) : undefined } }),
  );
  add("settle", {
    help: "CALL done|not-run say whether an uncertain call took effect",
    async run(rest) {
      const [, callId, verdict] = /^(\S+)\s+(done|not-run)$/i.exec(rest) ?? [];
      if (!callId) throw new Error("Write /settle CALL done, or /settle CALL not-run.");
      await lane.settle(callId, { status: verdict?.toLowerCase() === "done" ? "done" : "not_run" });
      note("Settled.", "dim");
    },
  });
  operation("signal", "NAME [VALUE] give a waiting call a value, as JSON or text", async (rest) => {
    const [, name = "", value] = /^(\S*)\s*(.+)?$/s.exec(rest) ?? [];
    await lane.signal(name, signalValue(name, value));
    return (await standingOf(agent.harness.session, lane.name)).isOpen ? lane.resume() : undefined;
  });
  add("allowed", {
    help: "[clear] list what is always allowed in this session, or forget it",
    async run(rest) {
      if (rest && rest.toLowerCase() !== "clear") throw new Error("Write /allowed, or /allowed clear.");
      if (rest) await setAllowances(agent, []);
      note((await allowancesOf(agent)).join("\n") || "Nothing is always allowed.", "dim");
    },
  });
  operation("new", "start a new session, set up like this one", startOver);
  add("exit", { help: "leave; an open run stays resumable (Ctrl-D)", run: () => screen.controls?.quit() });
  add("help", {
    help: "this list",
    run() {
      for (const [name, { help }] of commands)
        screen.say(`${bold(oneLine(name).padEnd(12))} ${dim(oneLine(help, 66))}`);
      note("Ctrl-J, Alt-Enter or \\ and Enter begin a new line. ↑ recalls a message.", "dim");
    },
  });

  const { skills, templates } = agent.workplace;
  for (const { name, description } of skills) operation(name, description, (rest) => lane.skill(name, rest));
  for (const { name, description = "a prompt template" } of templates) {
    operation(name, description, (rest) => lane.promptFromTemplate(name, rest));
  }
  return commands;
}

async function tree({ harness: { session } }: CommandAgent, lane: Lane, screen: Screen, choice: string) {
  const branch = await session.getBranch((await session.status(lane.name)).leafId);
  const own = await session.entries({ lane: lane.name });
  const entries = [...new Map([...branch, ...own].map((entry) => [entry.id, entry])).values()];
  const stops = stopsOf(
    entries.sort((a, b) => a.seq - b.seq),
    branch,
  );
  if (!choice) {
    for (const [index, { role, text, depth, branches, current }] of stops.entries()) {
      const indent = "  ".repeat(depth - Number(branches)) + (branches ? "├ " : "");
      const line = `${String(index + 1).padStart(3)} ${indent}${role === "user" ? "›" : " "} ${oneLine(text, 60)}`;
      screen.say(current ? bold(line) : dim(line));
    }
    note(
      stops.length > 0 ? "/tree N goes to an answer, or to just before a prompt." : "Nothing has been said yet.",
      "dim",
    );
    return undefined;
  }
  const stop = stops[Number(choice) - 1];
  if (!stop) throw new Error(`There is no place ${choice}. /tree lists them.`);
  const outcome = await lane.navigateTree(stop.targetId);
  if (outcome.status !== "completed") return outcome;
  note(`Now ${stop.role === "user" ? "before" : "after"}: ${oneLine(stop.text, 60)}`, "dim");
  if (stop.role === "user") screen.type(stop.text);
  return outcome;
}
