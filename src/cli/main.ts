import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { Command, CommanderError, Option } from "commander";
import { COMMANDS, someSession } from "./commands.js";
import { EXIT, reportError, UsageError } from "./errors.js";
import type { Options } from "./options.js";
import { exit, reserveStdout, watchOutput } from "./stdout.js";
import { note } from "./terminal.js";

/** Runs one command, and ends the process with its status. */
export async function main(argv: string[]): Promise<void> {
  watchOutput();
  // A URL may hold a password, which the shell tool could read with `ps`.
  if (argv.some((word) => /:\/\/.*[@?]/.test(word))) process.title = "belay";
  // An extension can throw from a timer. That is a crash like any other, and leaves the run resumable.
  process.on("uncaughtException", (thrown) => exit(reportError(thrown)));
  await exit(await dispatch(argv).catch(statusOf));
}

async function dispatch(argv: string[]): Promise<number> {
  let status: number = EXIT.completed;
  const program = new Command("belay")
    .description("An agent whose runs survive crashes. To see it happen, with no key: belay demo")
    .version(createRequire(import.meta.url)("belay-harness/package.json").version)
    .configureOutput({
      outputError: (text) =>
        note(
          withoutPassword(text)
            .replace(/^error:/, "belay:")
            .trimEnd(),
        ),
    })
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace("[options]", "").trim()}`,
    })
    .exitOverride();
  for (const [usage, { summary, options, usesSettingsFile = false, load }] of Object.entries(COMMANDS)) {
    const command = program.command(usage).description(summary);
    for (const option of options.flatMap((it) => (it instanceof Option ? it : Object.values(it))))
      command.addOption(option);
    command.action(async () => {
      const given = await completeOptions(command.opts(), usesSettingsFile);
      if (options.includes(someSession) && !given.session) throw new UsageError("Give --session ID, or --continue.");
      const run = (await load()).default as (options: object, ...args: unknown[]) => Promise<number | undefined>;
      status = (await run(given, ...command.processedArgs)) ?? status;
    });
  }
  await program.parseAsync(argv.length > 0 ? argv : ["--help"], { from: "user" });
  return status;
}

/** Adds the settings file and the session of `--continue`. Stdout is reserved before any other file is opened. */
async function completeOptions(given: Options & { app?: string }, usesSettingsFile: boolean) {
  const options = { ...given };
  if (usesSettingsFile) {
    const { defaultAgentDir, settingsPath } = await import("../agent/places.js");
    const file = settingsPath(defaultAgentDir());
    if (existsSync(file)) options.user = (await import("./settings-file.js")).readUserSettings(file);
  }
  if (options.extension || options.app || options.user?.extensions?.length) await reserveStdout();
  if (options.continue) {
    const [{ storageOf }, { lastSession }] = await Promise.all([import("../agent/places.js"), import("./recent.js")]);
    options.session = await lastSession(await storageOf(options.store), options.cwd);
  }
  return options;
}

/** A complaint about a mistyped option quotes its value. */
const withoutPassword = (text: string) => text.replace(/:\/\/\S+/g, "://…");

function statusOf(thrown: unknown): number {
  if (!(thrown instanceof CommanderError)) return reportError(thrown);
  return thrown.exitCode === 0 ? EXIT.completed : EXIT.usage;
}
