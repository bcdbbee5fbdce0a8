import * as z from "zod";
import { HOOK_NAMES } from "../../core/hooks/dispatch.js";
import { Budget, count, EVENT_TYPES, flag, JsonObject, name, named, names, ThinkingLevel, text } from "./shapes.js";

// How a host declares a session: its model, its tools and the harness's options.

const executionMode = named(
  "ExecutionMode",
  "Whether the calls of a reply run side by side.",
  z.enum(["parallel", "sequential"]),
);
const replay = z.enum(["never", "safe", "steps"]);
const approvalTimeoutMs = count.describe("A request for approval is denied after this long.");
const needsApproval = z
  .union([flag, z.literal("callback")])
  .describe('Suspends the run until the call is approved or denied. With "callback", `tool/needsApproval` decides.');

/** Every field optional. */
export function optional<Fields extends Record<string, z.ZodType>>(fields: Fields) {
  const entries = Object.entries(fields).map(([key, field]) => [key, field.optional()]);
  return Object.fromEntries(entries) as { [Key in keyof Fields]: z.ZodOptional<Fields[Key]> };
}

export const modelName = name.describe("`PROVIDER/ID`, such as `anthropic/claude-sonnet-4-6`.");
export const modelFields = optional({
  baseUrl: name.describe("The root of the provider's API."),
  apiKey: text.describe("Never stored. Default: the provider's environment variable."),
  headers: z.record(text, text).describe("Sent with every request to the provider."),
  contextWindow: z.number().positive().describe("In tokens."),
  maxTokens: z.number().positive().describe("The most tokens that one reply may have."),
  price: z
    .strictObject({ input: count, output: count, cacheRead: count.optional(), cacheWrite: count.optional() })
    .describe("Dollars for a million tokens."),
  body: JsonObject.describe("More fields for every request, such as `temperature`."),
  providerTools: z
    .array(JsonObject)
    .readonly()
    .describe("Tools that the provider runs, such as web search, in its own terms."),
  priced: flag.describe("For the host's model: its usage comes with a cost, as a dollar budget needs."),
  incremental: flag.describe("For the host's model: `model/generate` leaves out the messages that the host has."),
  deferrable: flag.describe("For the host's model: it answers `model/submit`, `model/poll` and `model/cancel`."),
});
const ModelChoice = named(
  "ModelChoice",
  "A model. It takes the session's address and key if it has the same provider and no `baseUrl` of its own.",
  z.strictObject({ model: modelName, ...modelFields }),
);
export type ModelChoice = z.infer<typeof ModelChoice>;
const anyModel = z.union([modelName, ModelChoice]);

export const HostTool = named(
  "HostTool",
  "A tool that the host runs when it gets `tool/execute`.",
  z.strictObject({
    name,
    ...optional({
      description: text,
      parameters: JsonObject.describe("A JSON Schema. The server checks the arguments, unless `validate` is true."),
      replay: replay.describe("Whether a call may start again after a crash or a wait. Default: `never`."),
      readOnly: flag.describe("Safe to replay, and with no effect to protect."),
      executionMode,
      needsApproval,
      approvalTimeoutMs,
      background: flag.describe("Lets the conversation go on meanwhile. The result comes later, as a message."),
      validate: z
        .union([flag, z.literal("refused")])
        .describe(
          'The host answers `tool/validate`: for every call or, with "refused", only for one that does not fit `parameters`.',
        ),
      recover: flag.describe("The host answers `tool/recover`."),
      once: flag.describe("The host answers `tool/once`."),
      repeatKey: flag.describe("The host answers `tool/repeatKey`."),
      timeoutMs: z.number().positive().describe("After this long the server cancels the call, which is uncertain."),
    }),
  }),
);
export type HostTool = z.infer<typeof HostTool>;

export const childFields = optional({
  systemPrompt: text.describe("Default: the parent's."),
  tools: names.describe("Built-in tools and tools of the session, by name. Default: none."),
  hostTools: z.array(HostTool).describe("Tools that only the child has."),
  model: anyModel.describe("Default: the parent's."),
  thinkingLevel: ThinkingLevel,
});
export type Child = z.infer<z.ZodObject<typeof childFields>>;
const Subagent = named(
  "Subagent",
  "A tool that hands its `task` to a child run on its own lane. It can use the subagents declared before it.",
  z.strictObject({ name, description: text, ...childFields, ...optional({ executionMode, needsApproval }) }),
);

export const toolFields = optional({
  tools: names.describe("Built-in tools: `read`, `write`, `edit`, `bash`, `grep`, `find`, `ls`. They run unasked."),
  hostTools: z.array(HostTool),
  subagents: z.array(Subagent),
});
export type ToolSet = z.infer<z.ZodObject<typeof toolFields>>;

export const HookName = named("HookName", "One of the hooks.", z.enum(HOOK_NAMES));
export const hooks = z.array(HookName).describe("The hooks for which the host gets `hook/run`.");
export const events = z.array(named("EventType", "The `type` of an event.", z.enum(EVENT_TYPES)));

export const storeFields = optional({
  store: name.describe("`sqlite:FILE`, `jsonl:DIR`, `postgres://…` or `memory`. Default: the server's."),
  hostAdapters: z
    .array(named("HostAdapter", "A port that a host can supply.", z.enum(["storage", "fileSystem", "shell", "model"])))
    .describe("The ports that the host supplies."),
});
export type StoreChoice = z.infer<z.ZodObject<typeof storeFields>>;

const limits = <Key extends string>(...keys: Key[]) =>
  z.strictObject(
    Object.fromEntries(keys.map((key) => [key, count.optional()])) as Record<Key, z.ZodOptional<z.ZodNumber>>,
  );

export const storagePaths = names
  .optional()
  .describe("With the host's storage: prefixes of its files, which the file tools avoid.");

/** What a session's agent is made of. */
export const agentFields = {
  hostAdapters: storeFields.hostAdapters,
  model: modelName.optional(),
  ...modelFields,
  ...toolFields,
  ...optional({
    models: z.array(ModelChoice).describe("How to reach other models that the session has stored."),
    cwd: name.describe("Where the built-in tools work."),
    env: names.describe("Variables of the server that `bash` gets although they look like credentials."),
    sandbox: z
      .union([flag, z.strictObject(optional({ network: flag, readable: names }))])
      .describe("Runs commands under bubblewrap. The session stays so until this is false."),
    systemPrompt: text,
    dynamicSystemPrompt: flag.describe("Asks `host/systemPrompt` before each request."),
    hooks,
    events: events.describe("The types of event to send. Default: all."),
    mcp: z.union([name, JsonObject]).describe("The path of an `mcpServers` file, or what such a file holds."),
    skills: z
      .array(z.strictObject({ name, description: text, body: text, ...optional({ path: text, hidden: flag }) }))
      .describe("Skills given in full."),
    skillDirs: names.describe("Directories to search for `SKILL.md`."),
    templates: z.array(z.strictObject({ name, body: text, description: text.optional() })),
    discover: flag.describe("Loads skills, templates and `AGENTS.md` from their usual places. Default: false."),
    requireApproval: z
      .union([flag, names])
      .describe("Tools whose calls wait for approval or, with true, all that are not `readOnly`."),
    protectPaths: names.describe("Paths that no call's `path` argument may change."),
    without: z
      .array(z.enum(["extensions", "guard", "shell", "files"]))
      .describe("Goes on without these, although the session ran with them."),
    thinkingLevel: ThinkingLevel,
    toolExecution: executionMode.describe("How the calls of one reply run. Default: `parallel`."),
    shouldStopAfterTurn: flag.describe("Asks `host/shouldStopAfterTurn` after each turn that ends in tool calls."),
    compaction: z.union([z.literal(false), limits("reserveTokens", "keepRecentTokens")]),
    retry: limits("maxAttempts", "baseDelayMs", "maxDelayMs", "idleTimeoutMs", "giveUpAfterMs"),
    approvalTimeoutMs,
    budget: Budget.describe("For each run. Default: 200 turns."),
    drive: z.enum(["auto", "manual"]).describe("With `manual`, each action waits for `lane/executeAction`."),
    pauseAt: z.enum(["calls", "all"]).describe("In manual drive, `all` also parks at writes, hooks and timers."),
    tempDir: name.describe("With the host's files: a private directory where `bash` may keep long output."),
  }),
};

export const openFields = {
  ...optional({
    sessionId: name.describe("Any text. Default: a new id."),
    create: flag.describe("With false, a session that does not exist is refused. Default: true."),
    readOnly: flag.describe("Takes no lock and makes no harness: only the methods that read a session work."),
  }),
  ...storeFields,
  ...agentFields,
  storagePaths,
};
/** The parameters of `session/open`. */
export type OpenParams = z.infer<z.ZodObject<typeof openFields>>;
