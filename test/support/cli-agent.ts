// A sandbox whose `belay` talks to a loopback provider.
import { sandbox } from "./cli.js";
import { providerServer } from "./provider-server.js";

export const call = (name, args = {}, text = undefined) => ({ text, toolCalls: [{ name, args }] });
export const bash = (command) => call("bash", { command });

/** A command that notes each start in `starts`, and ends only once there is a file `go`. */
export const SLOW = "echo started >> starts; until [ -e go ]; do sleep 0.05; done";

const KEYS = { anthropic: "ANTHROPIC_API_KEY", openai: "OPENAI_API_KEY" };

/** `flags` name the session "s" and the model. `results()` gives what the last request said of its tool calls. */
export async function agentSandbox(context, script, { files = {}, provider = "openai-compatible" } = {}) {
  const cli = sandbox(context, files);
  const server = await providerServer(script);
  context.onTestFinished(() => server.close());
  if (KEYS[provider]) cli.env[KEYS[provider]] = server.apiKey;
  const flags = ["--session", "s", "--model", `${provider}/test`, "--base-url", server.baseURL];
  return {
    ...cli,
    server,
    flags,
    prompt: (...args) => cli.run(["run", ...flags, ...args]),
    /** Runs a command on the session, with nothing else. */
    on: (...args) => cli.run([...args, "--session", "s"]),
    results: () => server.requests.at(-1).messages.flatMap(({ role, text }) => (role === "toolResult" ? text : [])),
  };
}

/** The commands that a suspended run offered, as arguments. */
export const offered = (stderr, verb) =>
  [...stderr.matchAll(new RegExp(`^ +belay (${verb} .*)$`, "gm"))].map(([, line]) => line.split(" "));
