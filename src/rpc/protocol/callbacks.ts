import * as z from "zod";
import { agentFields, HookName, optional } from "./declarations.js";
import type { Reports } from "./reports.js";
import {
  Content,
  count,
  Exported,
  flag,
  Item,
  Json,
  JsonObject,
  ModelRef,
  name,
  named,
  ProviderToolBlock,
  SessionInfo,
  TextBlock,
  ThinkingBlock,
  text,
  toolCallFields,
} from "./shapes.js";
import { method, none, nothing } from "./table.js";

const session = { sessionId: text };
const streamId = count.describe("Names this request in reports of its progress.");
const proposal = () => ({ ...session, name: text, args: JsonObject });
const call = () => ({
  ...session,
  lane: text,
  runId: text,
  name: text,
  callId: text,
  args: JsonObject,
  idempotencyKey: text.describe("The same on a replay or an approved repeat. Pass it on to the outside system."),
  context: Json.optional().describe("The run's."),
  executionId: count.describe("Names this start of the tool in `tool/step`, `tool/sleep` and `tool/waitFor`."),
});
const handle = { ...session, handle: count.describe("The `handle` that came with `storage/open`.") };
const path = { ...session, path: text.describe("Absolute, or relative to the session's `cwd`.") };
const request = ({ ModelRequest }: Reports) => ({ ...session, streamId, model: ModelRef, request: ModelRequest });
const deferred = () => ({ ...session, streamId, model: ModelRef, handle: Json });
const fileTypes = ["file", "directory", "other"] as const;

export const ModelFailure = named(
  "ModelFailure",
  "Why a request gave no reply: `transient` is retried, `overflow` compacts, `too_large` and `refused` leave out what is at fault, `fatal` fails.",
  z.object({
    kind: z.enum(["transient", "overflow", "too_large", "refused", "fatal"]),
    ...optional({ message: text, retryAfterMs: count, contextWindow: count, usage: JsonObject }),
  }),
);
const callFields = { ...toolCallFields, args: JsonObject.optional() };
const ending = optional({
  stopReason: z.enum(["stop", "length", "refusal", "pause"]),
  usage: z.strictObject(optional({ input: count, output: count, cacheRead: count, cacheWrite: count, cost: count })),
});
const ModelReply = named(
  "ModelReply",
  "A model's whole reply: its text, its text and calls, or its blocks.",
  z.union([
    text,
    z.strictObject({
      text: text.optional(),
      toolCalls: z.array(z.strictObject({ name, args: JsonObject.optional() })).optional(),
      ...ending,
    }),
    z.strictObject({
      content: z.union([
        text,
        z.array(
          z.union([
            TextBlock,
            ThinkingBlock,
            ProviderToolBlock,
            named("ReplyCall", "A call in a reply that has yet to be stored.", z.object(callFields)),
          ]),
        ),
      ]),
      ...ending,
    }),
  ]),
);

const Agent = named("Agent", "The parameters of `session/open` that describe an agent.", z.strictObject(agentFields));

/** What the server can ask of the host. Each is asked only of a host that has declared it. */
export const CALLBACKS = {
  "tool/execute": method(
    "Runs a tool. An error response leaves its effect unknown, unless it has `data: { notRun: true }`.",
    call,
    () =>
      z.union([
        text,
        z.strictObject({
          content: Content,
          ...optional({
            isError: flag,
            uncertain: flag.describe("The call failed, but may have taken effect, so a repeat needs approval."),
            terminate: flag.describe("Ends the run once this reply's calls are answered."),
          }),
        }),
      ]),
  ),
  "tool/recover": method(
    "Asks what became of a call that was cut off. `not_run` means that it can no longer take effect, so it runs now.",
    call,
    () =>
      z.discriminatedUnion("status", [
        z.object({ status: z.literal("done"), result: Json }),
        z.object({ status: z.literal(["not_run", "unknown"]) }),
      ]),
  ),
  "tool/validate": method(
    "Asks whether a call's arguments fit. Give them back, with any defaults, or tell the model what is wrong.",
    proposal,
    () => z.union([z.strictObject({ args: JsonObject }), z.strictObject({ problem: text })]),
  ),
  "tool/once": method("Asks for a call's business key. In a session, each key takes effect once.", proposal, () =>
    z.union([text, z.number()]),
  ),
  "tool/repeatKey": method(
    "Asks what makes calls the same. One with the key of an uncertain call waits for approval.",
    proposal,
    () => z.union([text, z.number()]),
  ),
  "tool/needsApproval": method("Asks whether a call must wait for approval.", proposal, () => flag),
  "hook/run": method(
    "Runs a hook. [Hooks](hooks.md) lists what each may return. An error response counts as a throw.",
    ({ hookEvents }) => ({ ...session, hook: HookName, event: z.union(Object.values(hookEvents)) }),
    () => JsonObject.nullable(),
  ),
  "host/systemPrompt": method(
    "Asks for the system prompt.",
    () => ({ ...session, lane: text, context: Json.optional() }),
    () => text,
  ),
  "host/shouldStopAfterTurn": method(
    "Asks whether to end the run without asking the model again. `messages` holds the turn's reply and results.",
    ({ Message }) => ({ ...session, lane: text, runId: text, turn: count, messages: z.array(Message) }),
    () => flag,
  ),
  "host/validate": method(
    "Asks what is wrong with a run's answer, or with the value of a signal. Null accepts it.",
    () => ({ ...session, id: text.describe("The id of the run, or of the call that waits."), value: Json }),
    () => text.nullable(),
  ),
  "pool/agent": method(
    "Asks for the agent of a session that the pool is taking up. Here `events` defaults to none.",
    () => session,
    () => Agent,
  ),
  "export/write": method("Hands over the next pieces.", () => ({ ...session, pieces: z.array(Exported) }), nothing),
  "import/read": method(
    "Asks for the next pieces. An empty list ends the import.",
    () => session,
    () => z.array(Exported),
  ),

  "storage/open": method(
    "A writer creates the session and takes its lock, or fails with `session_locked`. A reader takes no lock, and " +
      "fails with `session_not_found`.",
    () => ({ ...session, handle: count.describe("Names this opening in later requests."), readOnly: flag }),
    nothing,
  ),
  "storage/append": method(
    "Adds all the items or none. Fails with `session_fenced` unless the log ends at `expectedSeq`.",
    () => ({
      ...handle,
      items: z.array(Item).readonly(),
      expectedSeq: count,
      sync: flag.describe("This batch, which may be empty, and all before it must survive power loss."),
    }),
    nothing,
  ),
  "storage/read": method(
    "Gives items in order of `seq`, between exclusive bounds. Fewer than `limit` will do, but none means the end.",
    () => ({ ...handle, limit: count, ...optional({ stream: text, after: count, before: count, reverse: flag }) }),
    () => z.array(Item),
  ),
  "storage/latest": method(
    "Gives the newest item of each key that starts with the prefix.",
    () => ({ ...handle, keyPrefix: text }),
    () => z.array(Item),
  ),
  "storage/close": method("Releases the handle and its lock.", () => handle, nothing),
  "storage/list": method("Lists the sessions.", none, () => z.array(SessionInfo)),
  "storage/delete": method("Fails with `session_locked` or `session_not_found`.", () => session, nothing),

  "fileSystem/readFile": method(
    "Gives a regular file's bytes, or at most `length` of them from `offset`, in base64.",
    () => ({ ...path, ...optional({ offset: count, length: count }) }),
    () => text.regex(/^[\w+/=\s-]*$/, "expected base64"),
  ),
  "fileSystem/writeFile": method(
    "Creates or replaces a file, and creates its directories.",
    () => ({ ...path, data: text.describe("In base64.") }),
    nothing,
  ),
  "fileSystem/stat": method(
    "Tells what a path leads to, symlinks followed. A file's hard links share a `linkId`.",
    () => path,
    () => z.object({ type: z.enum(fileTypes), size: count, linkId: text.optional() }),
  ),
  "fileSystem/readDir": method(
    "Lists a directory, symlinks not followed.",
    () => path,
    () => z.array(z.object({ name, type: z.enum([...fileTypes, "symlink"]) })),
  ),
  "fileSystem/realPath": method(
    "Gives the absolute path, symlinks resolved. It need not exist.",
    () => path,
    () => name,
  ),
  "shell/exec": method(
    "Runs a command in `cwd` with empty input. The server cancels it on an abort, and when `timeoutMs` has passed.",
    () => ({ ...session, streamId, command: text, timeoutMs: count.optional() }),
    () => z.object({ exitCode: z.number() }),
  ),

  "model/generate": method(
    "Makes one attempt at a reply. An error response is `fatal`, unless its `data` is a `ModelFailure`.",
    (reports) => ({
      ...request(reports),
      kept: count
        .optional()
        .describe(
          "With `incremental`: put before `messages` this many from the start of the session's last request with `kept`.",
        ),
    }),
    () => ModelReply,
  ),
  "model/submit": method("Starts a deferred request, and gives a handle that is stored.", request, () => Json),
  "model/poll": method("Checks on a deferred request.", deferred, () =>
    z.discriminatedUnion("status", [
      z.object({ status: z.literal("pending") }),
      z.object({ status: z.literal("done"), reply: ModelReply }),
      z.object({ status: z.literal("failed"), failure: ModelFailure }),
    ]),
  ),
  "model/cancel": method("Cancels a deferred request.", deferred, nothing),
};

/** The notifications that the server sends. */
export const NOTIFICATIONS = {
  event: method("An event of a session. A run's events come before its response.", ({ Event }) => ({
    ...session,
    event: Event,
  })),
  "watch/event": method("An event that follows the snapshot of a `lane/watch`.", ({ Event }) => ({
    ...session,
    watchId: count,
    event: Event,
  })),
  "pool/event": method(
    "An event that follows the snapshot of a `pool/watch` or, after a gap, a snapshot that replaces all before it.",
    ({ Event, SnapshotEvent }) => ({
      ...session,
      watchId: count,
      event: z.union([Event, SnapshotEvent]),
    }),
  ),
  "pool/released": method("The pool has let go of a session, and needs its agent no longer.", () => session),
  "pool/problem": method("Something went wrong in the pool, and will be tried again or was given up on.", () => ({
    message: text,
    sessionId: text.optional(),
  })),
};
