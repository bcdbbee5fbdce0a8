import manifest from "../../package.json" with { type: "json" };
import type { Lane, PromptOptions } from "../core/lane/lane.js";
import { check } from "../core/ports/check.js";
import { SessionError, unwrap } from "../core/ports/index.js";
import { Session } from "../core/session.js";
import type { HostAgent } from "./agent.js";
import type { Host } from "./host/host.js";
import { hostSchema } from "./host/schema.js";
import { exportTo, piecesFrom } from "./host/transfer.js";
import type { HostPool } from "./pool.js";
import { poolHandlers } from "./pool-handlers.js";
import { settleAnswerOf } from "./protocol/lane-methods.js";
import { type METHODS, PROTOCOL_VERSION } from "./protocol/methods.js";
import type { HandlersOf, ParamsOf, UntilCancelled } from "./protocol/table.js";
import type { Sessions } from "./sessions.js";
import { toolHandlers } from "./tool-handlers.js";

type Methods = typeof METHODS;
type Target = { sessionId: string; lane?: string };
export type Handlers = HandlersOf<Methods>;
type RunParams = Omit<ParamsOf<Methods["lane/prompt"]>, "prompt">;

export function createHandlers(host: Host, sessions: Sessions, pool: HostPool, defaultLane = "main"): Handlers {
  const onSession =
    <Params extends Target, Result>(call: (session: Session, params: Params) => Result | Promise<Result>) =>
    async (params: Params) =>
      call((await sessions.get(params.sessionId)).session, params);

  const onAgent =
    <Params extends Target, Result>(call: (agent: HostAgent, params: Params) => Result | Promise<Result>) =>
    async (params: Params) =>
      call(await agentOf(params.sessionId), params);

  async function agentOf(sessionId: string): Promise<HostAgent> {
    const { agent } = await sessions.get(sessionId);
    if (agent) return agent;
    throw new SessionError("session_read_only", `Session ${JSON.stringify(sessionId)} is open read-only.`);
  }

  const onLane = <Params extends Target, Result>(
    call: (lane: Lane, params: Params, agent: HostAgent) => Promise<Result>,
  ) => onAgent((agent, params: Params) => call(agent.harness.lane(params.lane ?? defaultLane), params, agent));

  /** A method that can take as long as a run does. Cancelling it ends the wait, and leaves the lane at work. */
  const waitOn =
    <Params extends Target, Result>(call: (lane: Lane, params: Params) => Promise<Result>) =>
    (params: Params, untilCancelled: UntilCancelled) =>
      untilCancelled(onLane(call)(params));

  function runOptions({ sessionId, runId, deferred, budget, context, ...output }: RunParams): PromptOptions {
    const { outputSchema, validateOutput } = output;
    if (!validateOutput) return { runId, deferred, budget, context, outputSchema };
    check(runId && outputSchema, "`validateOutput` needs a `runId` and an `outputSchema`.");
    return { runId, deferred, budget, context, outputSchema: hostSchema(host, sessionId, runId, outputSchema) };
  }

  const leafOf = async (session: Session, { lane = defaultLane, leafId }: Target & { leafId?: string | null }) =>
    leafId === undefined ? (await session.status(lane)).leafId : leafId;

  const closed = async (session: Session) => session.close().then(() => ({ sessionId: session.id }));

  return {
    initialize: () => ({ protocolVersion: PROTOCOL_VERSION, version: manifest.version }),
    "session/open": (params) => {
      if (params.readOnly || !pool.agents.has(params.sessionId ?? "")) return sessions.open(params);
      throw new SessionError("session_locked", `The pool is at work on session ${JSON.stringify(params.sessionId)}.`);
    },
    "session/close": ({ sessionId, graceMs }) => sessions.close(sessionId, graceMs),
    "session/list": async (params) =>
      unwrap(await (await sessions.stores.get(params)).list()).map(({ id, updatedAt }) => ({ id, updatedAt })),
    "session/delete": (params) =>
      sessions.inTurn(params.sessionId, async () =>
        unwrap(await (await sessions.stores.get(params)).delete(params.sessionId)),
      ),
    "session/fork": ({ sessionId, id, entryId, store, hostAdapters }) => {
      const source = sessions.get(sessionId);
      return Promise.all([
        source,
        sessions.inTurn(id, async () => {
          const storage = (store ?? hostAdapters) ? await sessions.stores.get({ store, hostAdapters }) : undefined;
          return closed(await (await source).session.fork({ storage, id, entryId }));
        }),
      ]).then(([, copy]) => copy);
    },
    "session/export": onSession((session, { stream }) => exportTo(stream ? host : undefined, session)),
    "session/import": ({ sessionId, source, ...store }) =>
      sessions.inTurn(sessionId, async () => {
        const id = sessionId ?? crypto.randomUUID();
        const pieces = source ?? piecesFrom(host, id);
        return closed(await Session.import(await sessions.stores.get(store), id, pieces as never));
      }),
    "session/createLane": onAgent(async ({ harness }, { name, parentEntryId }) => {
      await harness.createLane(name, parentEntryId);
      return { name };
    }),
    "session/lanes": onSession((session, { open }) => session.lanes({ open })),
    "session/subscribe": onAgent((agent, { events }) => agent.subscribe(events)),
    "session/setHooks": onAgent((agent, { hooks }) => agent.setHooks(hooks)),
    "session/getTools": onAgent(({ harness }) =>
      harness.getTools().map(({ name, description = "" }) => ({ name, description })),
    ),
    "session/setTools": onAgent(({ tools }, params) => tools.set(params)),
    "session/addTool": onAgent(({ tools }, { tool }) => tools.add(tool)),
    "session/getEntry": onSession((session, { entryId }) => session.getEntry(entryId)),
    "session/getBranch": onSession(async (session, params) => session.getBranch(await leafOf(session, params))),
    "session/buildContext": onSession(async (session, params) => session.buildContext(await leafOf(session, params))),
    "session/entries": onSession((session, { sessionId: _, ...query }) => session.entries(query)),
    "session/records": onSession((session, { sessionId: _, ...query }) => session.records(query)),
    "session/status": onSession((session, { lane = defaultLane }) => session.status(lane)),
    "session/getOutcome": onSession((session, { runId, lane = defaultLane }) => session.getOutcome(runId, lane)),
    "session/uncertainCalls": onSession((session) => session.uncertainCalls()),
    "session/getName": onSession((session) => session.getName()),
    "session/setName": onSession((session, { name }) => session.setName(name)),
    "session/getLabels": onSession((session) => session.getLabels()),
    "session/setLabel": onSession((session, { entryId, label }) => session.setLabel(entryId, label)),
    "session/getFact": onSession((session, { name }) => session.getFact(name)),
    "session/setFact": onSession((session, { name, value }) => session.setFact(name, value)),
    "session/getConfig": onSession((session) => session.getConfig()),
    "session/setConfig": onSession((session, { config }) => session.setConfig(config)),

    "lane/prompt": waitOn((lane, params) => lane.prompt(params.prompt, runOptions(params))),
    "lane/skill": waitOn((lane, params) => lane.skill(params.name, params.instructions, runOptions(params))),
    "lane/promptFromTemplate": waitOn((lane, params) =>
      lane.promptFromTemplate(params.name, params.args, runOptions(params)),
    ),
    "lane/resume": waitOn((lane, { budget }) => lane.resume({ budget })),
    "lane/abort": onLane((lane, { error, runId }) => lane.abort({ error, runId })),
    "lane/approve": waitOn((lane, { callId, args, by }) => lane.approve(callId, { args, by })),
    "lane/deny": waitOn((lane, { callId, reason, by }) => lane.deny(callId, reason, { by })),
    "lane/settle": onLane((lane, params) =>
      lane.settle(params.callId, settleAnswerOf(params), { by: params.by, step: params.step }),
    ),
    "lane/signal": onLane((lane, { name, value, id, callId, by }) => lane.signal(name, value, { id, callId, by })),
    "lane/compact": waitOn((lane, { instructions }) => lane.compact({ instructions })),
    "lane/navigateTree": waitOn((lane, { entryId, summarize, instructions }) =>
      lane.navigateTree(entryId, { summarize, instructions }),
    ),
    "lane/steer": onLane((lane, { prompt, id, context }) => lane.steer(prompt, { id, context })),
    "lane/followUp": onLane((lane, { prompt, id, context }) => lane.followUp(prompt, { id, context })),
    "lane/nextRun": onLane((lane, { prompt, id, context }) => lane.nextRun(prompt, { id, context })),
    "lane/cancelQueued": onLane((lane, { id }) => lane.cancelQueued(id)),
    "lane/append": onLane((lane, { customType, data }) => lane.append(customType, data)),
    "lane/setModel": onLane((lane, choice, { agent }) => lane.setModel(agent.models.get(choice))),
    "lane/setThinkingLevel": onLane((lane, { thinkingLevel }) => lane.setThinkingLevel(thinkingLevel)),
    "lane/setActiveTools": onLane((lane, { names }) => lane.setActiveTools(names)),
    "lane/snapshot": onLane((lane) => lane.snapshot()),
    "lane/watch": onLane((lane, { sessionId }, { watches }) =>
      watches.add(sessionId, (listener) => lane.watch(listener)),
    ),
    "lane/unwatch": onAgent(({ watches }, { watchId }) => watches.remove(watchId)),
    "lane/waitForIdle": waitOn((lane) => lane.waitForIdle()),
    "lane/peekAction": waitOn((lane) => lane.peekAction()),
    "lane/executeAction": onLane((lane, { result }) => lane.executeAction({ result })),
    "lane/runToCompletion": waitOn((lane) => lane.runToCompletion()),

    ...poolHandlers(host, pool, defaultLane),
    ...toolHandlers(host, async (sessionId, child) =>
      (pool.agents.get(sessionId) ?? (await agentOf(sessionId))).tools.child(child),
    ),
  };
}
