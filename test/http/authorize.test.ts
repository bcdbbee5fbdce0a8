import { expect, test } from "vitest";
import { ACTION_ROUTES } from "../../src/http/actions.js";
import { CHAT_ROUTES } from "../../src/http/chat/routes.js";
import { CONSOLE_ROUTES } from "../../src/http/console.js";
import { QUERY_ROUTES } from "../../src/http/queries.js";
import { eventually } from "../support/cli.js";
import { eventsOf, httpRig } from "./rig.js";

const ROUTES = Object.keys({ ...ACTION_ROUTES, ...QUERY_ROUTES, ...CHAT_ROUTES, ...CONSOLE_ROUTES }).map((route) =>
  route.split(" "),
);
const said = (id, text) => ({ id, messages: [{ id: `m-${text}`, role: "user", parts: [{ type: "text", text }] }] });

/** A sound request to every route, about a session in which `callId` waits. */
function everyRequest(sessionId, callId) {
  const bodies = {
    ...{ prompt: { prompt: "Hi" }, steer: { prompt: "Hi" }, approve: { callId }, deny: { callId } },
    ...{ settle: { callId, status: "done" }, signal: { name: "parcel" }, chat: said(sessionId, "Hi") },
  };
  return ROUTES.map(([method, path]) => [
    method,
    path.replace(":id", encodeURIComponent(sessionId)).replace(":runId", "r"),
    bodies[path.split("/").at(-1)],
  ]);
}

async function waitingRefund(rig, sessionId, options = {}) {
  const { pending } = await (await rig.pool.lane(sessionId).submit("call refund", { runId: "r", ...options })).wait();
  return pending[0].callId;
}

test.for([false, undefined, null])("every route is refused when authorize gives %s", async (verdict, context) => {
  const rig = await httpRig(context, { authorize: () => verdict });
  const callId = await waitingRefund(rig, "s");
  const before = await rig.records();
  for (const request of [...everyRequest("s", callId), ...everyRequest("unknown", "c")]) {
    expect(await rig.send(...request), request.join(" ")).toMatchObject({ status: 403 });
  }
  expect(await rig.records()).toEqual(before);
});

test.for([
  ["yes"],
  [new Response(null, { status: 401 })],
  [{ id: 7, name: "ada" }],
  [{ perfix: "a/" }],
  [{ prefix: 7 }],
  [{ prefix: undefined }],
  [[]],
])("%o is a mistake, and no consent", async ([verdict], context) => {
  const rig = await httpRig(context, { authorize: () => verdict });
  expect((await rig.get("/sessions")).status).toBe(500);
  expect(rig.faults[0].message).toContain("authorize must give");
});

test("a prefix confines lists, whatever is asked for, and every other route too", async (context) => {
  const rig = await httpRig(context, { authorize: () => ({ prefix: "ada/" }) });
  const [callId] = [
    await waitingRefund(rig, "bob/1"),
    await waitingRefund(rig, "ada/1"),
    await waitingRefund(rig, "ada/2"),
  ];
  const ids = async (query) => (await rig.get(`/sessions${query}`)).body.sessions.map(({ id }) => id).sort();
  expect(await ids("")).toEqual(["ada/1", "ada/2"]);
  expect(await ids("?prefix=a")).toEqual(["ada/1", "ada/2"]);
  expect(await ids("?prefix=ada/2")).toEqual(["ada/2"]);
  expect(await ids("?prefix=bob")).toEqual([]);
  expect((await rig.get("/pending")).text).not.toContain("bob");
  for (const request of everyRequest("bob/1", callId).filter(([, path]) => /bob|^\/chat$/.test(path))) {
    expect(await rig.send(...request), request.join(" ")).toMatchObject({ status: 403 });
  }
});

test("authorize is told the stored tool, and can tell an answer from a signal", async (context) => {
  const rig = await httpRig(context);
  const callId = await waitingRefund(rig, "s");
  await rig.post("/sessions/s/deny", { callId });
  const [question] = (await (await rig.pool.lane("s").submit("call ask_user")).wait()).waiting;
  await rig.post("/sessions/s/signal", { name: "ask_user", value: "This", callId: question.callId });
  await rig.post("/sessions/s/signal", { name: "parcel", lane: "main" });
  const about = { sessionId: "s", lane: "main" };
  expect(rig.acts).toEqual([
    { ...about, action: "approve", toolName: "refund" },
    { ...about, action: "answer", toolName: "ask_user", name: "ask_user" },
    { ...about, action: "signal", name: "parcel" },
  ]);
});

test("waiting for an outcome needs the right to read", async (context) => {
  const rig = await httpRig(context, { authorize: (_, { action }) => action === "prompt" });
  expect((await rig.post("/sessions/s/prompt?wait", { prompt: "Hi" })).status).toBe(403);
  expect((await rig.post("/chat", said("s", "Hi"))).status).toBe(403);
  expect((await rig.post("/sessions/s/prompt", { prompt: "Hi" })).status).toBe(202);
});

test("a form on another site cannot act with the user's cookies", async (context) => {
  const rig = await httpRig(context);
  const form = { origin: "https://other.test", "content-type": "text/plain", "sec-fetch-site": "cross-site" };
  expect((await rig.post("/sessions/s/prompt", { prompt: "Hi" }, form)).status).toBe(415);
  expect((await rig.post("/chat", said("s", "Hi"), form)).status).toBe(415);
  expect((await rig.get("/sessions")).body.sessions).toEqual([]);
});

test("context reaches the tools, and no route serves it", async (context) => {
  const rig = await httpRig(context, { authorize: () => ({ context: { key: "SECRET" } }) });
  const live = eventsOf(await rig.fetch("/sessions/s/events"));
  const served = [await rig.post("/sessions/s/prompt?wait", { prompt: "call later pay refund", runId: "r" })];
  served.push(await rig.post("/sessions/s/steer", { prompt: "Queued" }), await rig.post("/chat", said("s", "Next")));
  async function readAll() {
    for (const [method, path] of everyRequest("s").filter(([method]) => method === "GET")) {
      const response = await rig.fetch(path, { method });
      const isStream = response.headers.get("content-type") === "text/event-stream";
      served.push({ text: isStream ? JSON.stringify(await eventsOf(response).next()) : await response.text() });
    }
  }
  await eventually(async () => expect(JSON.stringify(await rig.records())).toContain("Queued"));
  await readAll();
  const aborted = await rig.post("/sessions/s/abort?wait", { runId: "r" });
  expect(aborted.body.unconsumed).toHaveLength(1);
  await readAll();
  await live.until("run_end");
  expect(rig.effects).toMatchObject([{ context: { key: "SECRET" } }]);
  expect([...served, aborted].map(({ text }) => text).join() + JSON.stringify(live.seen)).not.toContain("SECRET");
});
