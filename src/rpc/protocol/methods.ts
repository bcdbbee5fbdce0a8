import * as z from "zod";
import { events, HostTool, hooks, openFields, optional, storeFields, toolFields } from "./declarations.js";
import { LANE_METHODS } from "./lane-methods.js";
import { POOL_METHODS } from "./pool-methods.js";
import type { Reports } from "./reports.js";
import { count, Delta, Exported, flag, Json, JsonObject, name, names, SessionInfo, text } from "./shapes.js";
import { method } from "./table.js";
import { bare, nothing, on } from "./target.js";
import { TOOL_METHODS } from "./tool-methods.js";

/** Changes only if a host that was written for the last number could break. */
export const PROTOCOL_VERSION = 1;

const entries = ({ Entry }: Reports) => z.array(Entry);
const withSessionId = () => z.object({ sessionId: text });

const leaf = on(() => ({ leafId: text.nullable().optional().describe("Default: the lane's leaf.") }));
const page = on(() => optional({ after: count.describe("A `seq`."), limit: count }));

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
  "session/close": method(
    "Starts nothing new, waits for running tools, and releases the session. Open runs stay resumable. Also `lane/close`.",
    on(() => ({ graceMs: count.optional().describe("How long running tools get. Default: 10,000.") })),
    nothing,
  ),
  "session/list": method(
    "Lists a store's sessions.",
    () => storeFields,
    () => z.array(SessionInfo),
  ),
  "session/delete": method("Deletes a session that is not open.", () => ({ sessionId: name, ...storeFields }), nothing),
  "session/fork": method(
    "Copies the session, without open operations, queues or approvals. Open the copy with `session/open`.",
    on(() => ({
      ...optional({ id: name.describe("The copy's id."), entryId: name.describe("Only the branch that ends here.") }),
      ...storeFields,
      store: name.optional().describe("Default: the session's own."),
    })),
    withSessionId,
  ),
  "session/export": method(
    "Gives the entries, facts and lanes.",
    on(() => ({ stream: flag.optional().describe("Sends the pieces through `export/write`, and returns none.") })),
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
  "session/lanes": method(
    "Lists the lanes.",
    on(() => ({ open: flag.optional().describe("Only those with an open operation.") })),
    () => names,
  ),
  "session/subscribe": method(
    "Chooses the types of event to send from now on.",
    on(() => ({ events: events.optional().describe("Default: all.") })),
    nothing,
  ),
  "session/setHooks": method(
    "Replaces the list of the host's hooks.",
    on(() => ({ hooks })),
    nothing,
  ),
  "session/getTools": method("Lists the tools, active or not.", bare, () =>
    z.array(z.object({ name: text, description: text })),
  ),
  "session/setTools": method(
    "Replaces the tools that the host named, from the next request on. Those of MCP servers and extensions stay.",
    on(() => toolFields),
    nothing,
  ),
  "session/addTool": method(
    "Adds one tool to the others.",
    on(() => ({ tool: HostTool })),
    nothing,
  ),
  "session/getEntry": method(
    "Gives one entry.",
    on(() => ({ entryId: name })),
    ({ Entry }) => Entry.nullable(),
  ),
  "session/getBranch": method("Gives the entries from the root to a leaf.", leaf, entries),
  "session/buildContext": method("Gives what a model would see at a leaf.", leaf, ({ Context }) => Context),
  "session/entries": method("Gives entries in the order written: all, or those that `lane` wrote.", page, entries),
  "session/records": method("Gives the operation log: all of it, or that of `lane`.", page, ({ LaneRecord }) =>
    z.array(LaneRecord),
  ),
  "session/status": method("Tells where a lane stands in storage.", bare, ({ LaneStatus }) => LaneStatus),
  "session/getOutcome": method(
    "Gives a finished operation's outcome.",
    on(() => ({ runId: name })),
    ({ Outcome }) => Outcome.nullable(),
  ),
  "session/uncertainCalls": method("Lists the uncertain calls of every lane that nobody has settled.", bare, () =>
    z.array(z.object({ lane: text, callId: text, toolName: text, args: JsonObject, steps: names.optional() })),
  ),
  "session/getName": method("Gives the session's name.", bare, () => text.nullable()),
  "session/setName": method(
    "Names the session. Null removes the name.",
    on(() => ({ name: name.nullable() })),
    nothing,
  ),
  "session/getLabels": method("Gives every label, by entry id.", bare, () => z.record(text, text)),
  "session/setLabel": method(
    "Labels an entry. Null removes the label.",
    on(() => ({ entryId: name, label: name.nullable() })),
    nothing,
  ),
  "session/getFact": method(
    "Gives a value that `session/setFact` kept.",
    on(() => ({ name })),
    () => Json,
  ),
  "session/setFact": method(
    "Keeps a value with the session and its copies. Null removes it.",
    on(() => ({ name, value: Json })),
    nothing,
  ),
  "session/getConfig": method("Gives what `session/setConfig` kept.", bare, () => JsonObject.nullable()),
  "session/setConfig": method(
    "Keeps what holds only where the session lives. An export drops it.",
    on(() => ({ config: JsonObject })),
    nothing,
  ),

  ...LANE_METHODS,
  ...POOL_METHODS,
  ...TOOL_METHODS,
};

/** The notifications with which the host reports on work that the server asked for. */
export const PROGRESS = {
  "tool/update": method(
    "Reports a running call's progress, which becomes a `tool_update` event.",
    on(() => ({ callId: name, progress: Json })),
  ),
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
