import * as z from "zod";
import { events, HostTool, hooks, openFields, optional, storeFields, toolFields } from "./declarations.js";
import { LANE_METHODS } from "./lane-methods.js";
import { POOL_METHODS } from "./pool-methods.js";
import type { Reports } from "./reports.js";
import { count, Delta, Exported, flag, Json, JsonObject, name, names, SessionInfo, text } from "./shapes.js";
import { method, none, nothing, onSession } from "./table.js";
import { TOOL_METHODS } from "./tool-methods.js";

/** Changes only if a host that was written for the last number could break. */
export const PROTOCOL_VERSION = 1;

const entries = ({ Entry }: Reports) => z.array(Entry);
const withSessionId = () => z.object({ sessionId: text });

const leaf = () => ({ leafId: text.nullable().optional().describe("Default: the lane's leaf.") });
const page = () => optional({ after: count.describe("Only those with a greater `seq`."), limit: count });

/** What the host can ask of the server. */
export const METHODS = {
  initialize: method(
    "Optional. Tells which server this is.",
    () => optional({ protocolVersion: Json, clientInfo: Json, capabilities: Json }),
    () => z.object({ protocolVersion: count, version: text }),
  ),
  "session/open": method(
    "Opens a session as its one writer, and creates it if it is new. It starts nothing.",
    () => openFields,
    () =>
      z.object({
        sessionId: text,
        suspended: names.describe("The lanes that have an operation to resume or abort."),
        problems: z.array(text).optional().describe("The skills, templates and MCP servers that were left out."),
      }),
  ),
  "session/close": onSession(
    "Waits for running tools, and releases the session. Open runs stay resumable. `lane/close` is the same method.",
    () => ({ graceMs: count.optional().describe("How long running tools get. Default: 10,000.") }),
    nothing,
  ),
  "session/list": method(
    "Lists a store's sessions.",
    () => storeFields,
    () => z.array(SessionInfo),
  ),
  "session/delete": method("Deletes a session that is not open.", () => ({ sessionId: name, ...storeFields }), nothing),
  "session/fork": onSession(
    "Copies the session, without open operations, queues or approvals. Open the copy with `session/open`.",
    () => ({
      ...optional({ id: name.describe("The copy's id."), entryId: name.describe("Only the branch that ends here.") }),
      ...storeFields,
      store: name.optional().describe("Default: the session's own."),
    }),
    withSessionId,
  ),
  "session/export": onSession(
    "Gives the entries, facts and lanes.",
    () => ({ stream: flag.optional().describe("Sends the pieces through `export/write`, and returns none.") }),
    () => z.array(Exported),
  ),
  "session/import": method(
    "Makes a new session from an export. Open it with `session/open`.",
    () => ({
      sessionId: name.optional().describe("Default: a new id."),
      source: z.array(Exported).optional().describe("Without it, the server asks `import/read` for the pieces."),
      ...storeFields,
    }),
    withSessionId,
  ),
  "session/createLane": method(
    "Makes a lane that goes on from an entry or, without one, starts an empty conversation.",
    () => ({ sessionId: name, name, parentEntryId: name.optional() }),
    () => z.object({ name: text }),
  ),
  "session/lanes": onSession(
    "Lists the lanes.",
    () => ({ open: flag.optional().describe("Only those with an open operation.") }),
    () => names,
  ),
  "session/subscribe": onSession(
    "Chooses the types of event to send from now on.",
    () => ({ events: events.optional().describe("Default: all.") }),
    nothing,
  ),
  "session/setHooks": onSession("Replaces the list of the host's hooks.", () => ({ hooks }), nothing),
  "session/getTools": onSession("Lists the tools, active or not.", none, () =>
    z.array(z.object({ name: text, description: text })),
  ),
  "session/setTools": onSession(
    "Replaces the tools that the host named, from the next request on. Those of MCP servers and extensions stay.",
    () => toolFields,
    nothing,
  ),
  "session/addTool": onSession("Adds one tool to the others.", () => ({ tool: HostTool }), nothing),
  "session/getEntry": onSession(
    "Gives one entry.",
    () => ({ entryId: name }),
    ({ Entry }) => Entry.nullable(),
  ),
  "session/getBranch": onSession("Gives the entries from the root to a leaf.", leaf, entries),
  "session/buildContext": onSession("Gives what a model would see at a leaf.", leaf, ({ Context }) => Context),
  "session/entries": onSession("Gives entries in the order written: all, or those that `lane` wrote.", page, entries),
  "session/records": onSession("Gives the operation log: all of it, or that of `lane`.", page, ({ LaneRecord }) =>
    z.array(LaneRecord),
  ),
  "session/status": onSession("Tells where a lane stands in storage.", none, ({ LaneStatus }) => LaneStatus),
  "session/getOutcome": onSession(
    "Gives a finished operation's outcome.",
    () => ({ runId: name }),
    ({ Outcome }) => Outcome.nullable(),
  ),
  "session/uncertainCalls": onSession("Lists the uncertain calls of every lane that nobody has settled.", none, () =>
    z.array(z.object({ lane: text, callId: text, toolName: text, args: JsonObject, steps: names.optional() })),
  ),
  "session/getName": onSession("Gives the session's name.", none, () => text.nullable()),
  "session/setName": onSession("Names the session. Null removes the name.", () => ({ name: name.nullable() }), nothing),
  "session/getLabels": onSession("Gives every label, by entry id.", none, () => z.record(text, text)),
  "session/setLabel": onSession(
    "Labels an entry. Null removes the label.",
    () => ({ entryId: name, label: name.nullable() }),
    nothing,
  ),
  "session/getFact": onSession(
    "Gives a value that `session/setFact` kept.",
    () => ({ name }),
    () => Json,
  ),
  "session/setFact": onSession(
    "Keeps a value with the session and its copies. Null removes it.",
    () => ({ name, value: Json }),
    nothing,
  ),
  "session/getConfig": onSession("Gives what `session/setConfig` kept.", none, () => JsonObject.nullable()),
  "session/setConfig": onSession(
    "Stores settings that belong to this machine, such as paths. An export drops them.",
    () => ({ config: JsonObject }),
    nothing,
  ),

  ...LANE_METHODS,
  ...POOL_METHODS,
  ...TOOL_METHODS,
};

/** The notifications with which the host reports on work that the server asked for. */
export const PROGRESS = {
  "tool/update": onSession("Reports a running call's progress, which becomes a `tool_update` event.", () => ({
    callId: name,
    progress: Json,
  })),
  "model/update": method("Reports a piece of a reply or, without `delta`, only that the model is alive.", () => ({
    sessionId: name.optional(),
    streamId: count,
    delta: Delta.optional(),
  })),
  "shell/output": method("Reports a command's output and errors, together, as they come.", () => ({
    sessionId: name.optional(),
    streamId: count,
    text,
  })),
};
