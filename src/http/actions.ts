import { ASK_USER } from "../agent/ask-user.js";
import { refusal } from "../core/lane/slot.js";
import type { PoolLane, PoolRun } from "../pool/pool-lane.js";
import type { PendingItem } from "../pool/queries.js";
import { operationFields as fields, settleAnswerOf } from "../rpc/protocol/lane-methods.js";
import { name } from "../rpc/protocol/shapes.js";
import { type Method, method, type ParamsOf } from "../rpc/protocol/table.js";
import type { Act, Grant } from "./authorize.js";
import { type Call, type Handle, isOn, type Routes } from "./call.js";
import { jsonResponse } from "./errors.js";
import { servedOutcome } from "./without-context.js";

const REFUSAL_WAIT_MS = 2000;

type Fields = ReturnType<Method["params"]>;
type Sent = PoolRun | { id: string } | undefined;

/** One of the pool's methods, as a route. */
interface Action<Shape extends Fields, Params = ParamsOf<Method<Shape>>> {
  /** The method's parameters in JSON-RPC. A request can give neither `by` nor `context`, which are the server's. */
  params(): Shape;
  act(params: Params): Pick<Act, "action" | "name">;
  /** The kind of waiting call that `callId` names. */
  answers?: PendingItem["kind"];
  // biome-ignore lint/suspicious/noConfusingVoidType: some of the pool's methods return nothing
  send(lane: PoolLane, params: Params, grant: Grant, call: Call): Promise<Sent | void>;
}

function action<Shape extends Fields>({ params, act, answers, send }: Action<Shape>): Handle {
  const schema = method("", () => {
    const { by: _, context: __, ...own } = params();
    return { ...own, lane: name.optional() };
  });
  return async (call) => {
    const waits = isOn(call.query(["wait"]).wait);
    const { lane: given, ...rest } = (await call.body(schema)) as { lane?: string; callId?: string };
    const { callId } = rest;
    const isMeant = (item: PendingItem) => item.kind === answers && item.callId === callId;
    const waiting = callId === undefined ? undefined : (await call.pending()).find(isMeant);
    const lane = call.pool.lane(call.sessionId, given);
    const about = { lane: waiting?.lane ?? lane.name, ...(waiting && { toolName: waiting.toolName }) };
    const grant = await call.authorize({ ...act(rest as never), ...about });
    if (waits) await call.authorize({ action: "read", lane: lane.name });
    // The call may have come to wait since, but then `authorize` has not seen its tool.
    if (!waiting && (answers === "approval" || answers === "uncertain")) {
      await call.assertExists();
      const code = answers === "approval" ? "approval_not_pending" : "call_not_uncertain";
      const why = "It may have been answered, or have passed its deadline.";
      throw refusal(lane.name, code, `has no call ${JSON.stringify(callId)} that waits for this answer. ${why}`);
    }
    // Input, a signal or a settlement names no run, and the open one may have ended by the time it is stored.
    const open = waits ? await lane.current() : undefined;
    const sent = (await send(lane, rest as never, grant, call)) ?? {};
    const run = "runId" in sent ? (sent as PoolRun) : open;
    if (run && waits) return servedOutcome(await run.wait({ signal: call.request.signal }));
    return jsonResponse(run ? { runId: run.runId } : sent, 202);
  };
}

/** Only the worker knows a tool's schema, so whether edited arguments fit is learnt by waiting a little for the run. */
async function hearRefusal(run: PoolRun): Promise<void> {
  const signal = AbortSignal.timeout(REFUSAL_WAIT_MS);
  await run.wait({ signal }).catch((error) => signal.aborted || Promise.reject(error));
}

/** What a request can do to a lane. Each answers once its request is stored or, with `?wait`, with the run's outcome. */
export const ACTION_ROUTES: Routes = {
  "POST /sessions/:id/prompt": action({
    params() {
      const { prompt, runId } = fields.prompt();
      return { prompt, runId };
    },
    act: () => ({ action: "prompt" }),
    send: (lane, { prompt, runId }, { context }) => lane.submit(prompt, { runId, context }),
  }),
  "POST /sessions/:id/steer": action({
    params: fields.queue,
    act: () => ({ action: "prompt" }),
    send: (lane, { prompt, id }, { context }) => lane.steer(prompt, { id, context }),
  }),
  "POST /sessions/:id/approve": action({
    params: fields.approve,
    act: () => ({ action: "approve" }),
    answers: "approval",
    async send(lane, { callId, args }, { by }) {
      const run = await lane.approve(callId, { args, by });
      if (args) await hearRefusal(run);
      return run;
    },
  }),
  "POST /sessions/:id/deny": action({
    params: fields.deny,
    act: () => ({ action: "approve" }),
    answers: "approval",
    send: (lane, { callId, reason }, { by }) => lane.deny(callId, reason, { by }),
  }),
  "POST /sessions/:id/settle": action({
    params: fields.settle,
    act: () => ({ action: "settle" }),
    answers: "uncertain",
    send: (lane, { callId, step, ...answer }, { by }) => lane.settle(callId, settleAnswerOf(answer), { by, step }),
  }),
  "POST /sessions/:id/signal": action({
    params: fields.signal,
    act: ({ name, callId }) => ({ action: name === ASK_USER && callId !== undefined ? "answer" : "signal", name }),
    answers: "signal",
    send: (lane, { name, value, id, callId }, { by }) => lane.signal(name, value, { id, callId, by }),
  }),
  "POST /sessions/:id/resume": action({
    params: fields.resume,
    act: () => ({ action: "resume" }),
    send: (lane, { budget }, _, call) => call.assertExists().then(() => lane.resume({ budget })),
  }),
  "POST /sessions/:id/abort": action({
    params: () => ({ runId: name.optional() }),
    act: () => ({ action: "abort" }),
    send: (lane, { runId }, _, call) => call.assertExists().then(() => lane.abort({ runId })),
  }),
};
