import { httpHandler } from "belay-harness/http";
import { Hono } from "hono";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/cli.js";
import { eventsOf, handModel, httpRig } from "./rig.js";

const run = async (rig, prompt, id = "s") => (await rig.post(`/sessions/${id}/prompt?wait`, { prompt })).body;

describe("the pool's methods", () => {
  test("a prompt is answered with 202 once stored, is safe to repeat, and has an outcome", async (context) => {
    const model = handModel();
    const rig = await httpRig(context, { model });
    const sent = await rig.post("/sessions/a%2Fb%25/prompt", { prompt: "Hi", runId: "r1" });
    expect(sent).toMatchObject({ status: 202, body: { runId: "r1" } });
    expect((await rig.post("/sessions/a%2Fb%25/prompt", { prompt: "Hi", runId: "r1" })).status).toBe(202);
    expect(await rig.get("/sessions/a%2Fb%25/runs/r1")).toMatchObject({ status: 202, body: { status: "running" } });
    const waited = rig.get("/sessions/a%2Fb%25/runs/r1?wait");
    (await model.next()).end("Hello.");
    expect((await waited).body).toMatchObject({ status: "completed", text: "Hello." });
    expect((await rig.get("/sessions")).body.sessions).toMatchObject([{ id: "a/b%" }]);
    const other = await rig.post("/sessions/a%2Fb%25/prompt", { prompt: "Other", runId: "r1" });
    expect(other).toMatchObject({ status: 409, body: { error: { code: "id_conflict" } } });
  });

  test("two people who approve at once cause one effect, and who did is on record", async (context) => {
    const rig = await httpRig(context, { authorize: ({ headers }) => ({ by: headers.get("user") ?? undefined }) });
    const { runId, pending } = await run(rig, "call refund");
    const approve = (user) => rig.post("/sessions/s/approve", { callId: pending[0].callId }, { user });
    await Promise.all([approve("sam"), approve("sue")]);
    await rig.get(`/sessions/s/runs/${runId}?wait`);
    expect(rig.effects).toHaveLength(1);
    expect(await approve("late")).toMatchObject({ status: 409, body: { error: { code: "approval_not_pending" } } });
    expect((await rig.records()).filter(({ type }) => type === "approval_answered")).toMatchObject([{ by: "sam" }]);
  });

  test("edited arguments run, and those that do not fit are refused with the reason", async (context) => {
    const rig = await httpRig(context);
    const [{ callId }] = (await run(rig, "call refund")).pending;
    const unfit = await rig.post("/sessions/s/approve", { callId, args: { cents: "many" } });
    expect(unfit.status).toBe(400);
    expect(unfit.body.error.message).toContain("cents");
    expect((await rig.post("/sessions/s/approve", { callId, args: { cents: 1 } })).status).toBe(202);
    expect(rig.effects).toMatchObject([{ args: { cents: 1 } }]);
  });

  test("deny, signal, settle, resume, steer, abort and delete reach the pool", async (context) => {
    const rig = await httpRig(context, { agent: { budget: { turns: 2 } } });
    const [{ callId }] = (await run(rig, "call refund")).pending;
    expect((await rig.post("/sessions/s/deny?wait", { callId, reason: "No." })).body.text).toContain("No.");

    const waiting = await run(rig, "call parcel");
    await rig.post("/sessions/s/steer", { prompt: "call look" });
    const signalled = await rig.post("/sessions/s/signal?wait", { name: "parcel", value: "intact" });
    expect(signalled.body).toMatchObject({ runId: waiting.runId, reason: "budget" });
    expect((await rig.post("/sessions/s/resume?wait", { budget: { turns: 3 } })).body.text).toBe("Heard: found");

    const [uncertain] = (await run(rig, "call flaky")).uncertain;
    expect((await rig.get("/pending")).body.items).toMatchObject([{ kind: "uncertain" }]);
    await rig.post("/sessions/s/settle", { callId: uncertain.callId, status: "not_run" });
    expect((await rig.get("/pending")).body.items).toEqual([]);

    await run(rig, "call refund");
    expect((await rig.post("/sessions/s/abort?wait")).body.status).toBe("aborted");
    expect((await rig.send("DELETE", "/sessions/s")).status).toBe(204);
    expect((await rig.get("/sessions")).body.sessions).toEqual([]);
  });

  test("with no run to wait for, ?wait answers once the request is stored", async (context) => {
    const rig = await httpRig(context);
    await run(rig, "Hi");
    expect((await rig.post("/sessions/s/signal?wait", { name: "parcel" })).status).toBe(202);
  });

  test("base64 that is wrapped in lines, or written for a URL, is stored as plain base64", async (context) => {
    const rig = await httpRig(context);
    await run(rig, [{ type: "file", mimeType: "text/plain", data: "QUJD\r\n-_8=\n" }]);
    expect((await rig.get("/chat/s")).body[0].parts[0].url).toBe("data:text/plain;base64,QUJD+/8=");
  });

  test("it mounts below a path, whether or not the framework takes that off", async (context) => {
    const { pool, handler } = await httpRig(context);
    const below = httpHandler({ pool, authorize: () => true, basePath: "/api/agent" });
    expect((await below(new Request("http://belay.test/api/agent/sessions"))).status).toBe(200);
    expect((await new Hono().mount("/agent", handler).request("/agent/sessions/")).status).toBe(200);
    expect(await (await handler(new Request("http://belay.test/api/agent/sessions"))).text()).toContain("basePath");
  });
});

describe("bad requests", () => {
  const image = (data) => ({ prompt: [{ type: "image", mimeType: "image/png", data }] });
  const deep = `{"prompt":${"[".repeat(300)}${"]".repeat(300)}}`;
  test.for([
    ["POST /sessions/s/prompt", "{nope", 400, "invalid_json", "position 1"],
    ["POST /sessions/s/prompt", deep, 400, "message_too_deep", "200 levels"],
    ["POST /sessions/s/prompt", {}, 400, "invalid_params", "prompt"],
    ["POST /sessions/s/prompt", { prompt: " " }, 400, "invalid_argument", "empty"],
    ["POST /sessions/s/prompt", image("not base64!"), 400, "invalid_argument", "base64"],
    ["POST /sessions/s/steer", image("data:image/png;base64,AAAA"), 400, "invalid_argument", "base64"],
    ["POST /sessions/s/prompt", { prompt: "x".repeat(2000) }, 413, "message_too_large", "1000 bytes"],
    ["POST /sessions/s/prompt", { prompt: "Hi", budget: { turns: 999 } }, 400, "invalid_params", "budget"],
    ["POST /sessions/s/prompt", { prompt: "Hi", context: { user: "root" } }, 400, "invalid_params", "context"],
    ["POST /sessions/s/prompt", { prompt: "Hi", sessionId: "other" }, 400, "invalid_params", "sessionId"],
    ["POST /sessions/s/approve", { callId: "c", by: "boss" }, 400, "invalid_params", "by"],
    ["POST /sessions/s/signal", '{"name":"n","value":12345678901234567891}', 400, "invalid_params", "exact"],
    ["POST /sessions/s/approve", { callId: "c" }, 409, "approval_not_pending", '"c"'],
    ["POST /sessions/s/settle", { callId: "c", status: "done" }, 409, "call_not_uncertain", '"c"'],
    ["POST /sessions/none/approve", { callId: "c" }, 404, "session_not_found", "none"],
    ["POST /sessions/none/signal", { name: "n" }, 404, "session_not_found", "none"],
    ["POST /sessions/none/abort", {}, 404, "session_not_found", "none"],
    ["DELETE /sessions/none", undefined, 404, "session_not_found", "none"],
    ["GET /sessions/s/runs/none?wait", undefined, 404, "run_not_found", "none"],
    ["GET /sessions?limit=ten", undefined, 400, "invalid_argument", "limit"],
    ["GET /sessions?cursor=nonsense", undefined, 400, "invalid_argument", "cursor"],
    ["GET /pending?perfix=a", undefined, 400, "invalid_params", "perfix"],
    ["PUT /sessions/s", undefined, 404, "unknown_route", "PUT /sessions/s"],
    ["POST /chat", { id: "s", messages: [] }, 400, "invalid_argument", "messages"],
    ["POST /chat", { messages: [] }, 400, "invalid_argument", "id"],
  ])("$0 is a $2, $3, that names $4", async ([route, body, status, code, cause], context) => {
    const rig = await httpRig(context, { maxBodyBytes: 1000 });
    await run(rig, "Hi");
    const response = await rig.send(...route.split(" "), body);
    expect(response).toMatchObject({ status, body: { error: { code } } });
    expect(response.body.error.message).toContain(cause);
  });

  test("a body that never ends is refused at the limit", async (context) => {
    const rig = await httpRig(context, { maxBodyBytes: 10_000 });
    const body = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1000)) });
    expect((await rig.fetch("/sessions/s/prompt", { method: "POST", body, duplex: "half" })).status).toBe(413);
  });

  test("a fault of the server's is reported to it, and its words stay there", async (context) => {
    const rig = await httpRig(context, { authorize: () => Promise.reject(new Error("db.internal is down")) });
    const response = await rig.get("/sessions");
    expect(response.status).toBe(500);
    expect(response.text).not.toContain("db.internal");
    expect(rig.faults).toMatchObject([{ message: "db.internal is down" }]);
  });

  test("the handler refuses to exist without authorize, or with an option that it lacks", async (context) => {
    const { pool } = await httpRig(context);
    expect(() => httpHandler({ pool })).toThrow("authorize is required");
    expect(() => httpHandler({ pool, authorize: () => true, cors: true })).toThrow("no field `cors`");
    expect(() => httpHandler({ pool: {}, authorize: () => true })).toThrow("startPool");
  });
});

describe("events", () => {
  test("a snapshot has the text so far, and events have the rest", async (context) => {
    const model = handModel();
    const rig = await httpRig(context, { model });
    await rig.post("/sessions/s/prompt", { prompt: "Hi" });
    const reply = await model.next();
    reply.write("Hel");
    const events = eventsOf(await rig.fetch("/sessions/s/events"));
    expect((await events.next()).snapshot.lanes).toMatchObject([{ streaming: "Hel", messages: [{ role: "user" }] }]);
    reply.write("lo");
    expect((await events.next()).assistantMessageEvent.delta).toBe("lo");
    reply.end("Hello");
    expect((await events.until("run_end")).outcome.text).toBe("Hello");
    await rig.pool.close();
    expect(await events.until("never")).toBeUndefined();
  });

  test("nothing piles up for a reader that has stalled, and it then gets a new snapshot", async (context) => {
    const model = handModel();
    const rig = await httpRig(context, { model });
    await rig.post("/sessions/s/prompt", { prompt: "Hi" });
    const reply = await model.next();
    const body = (await rig.fetch("/sessions/s/events")).body.getReader();
    await body.read();
    for (let piece = 0; piece < 500; piece++) reply.write("x".repeat(10_000), "thinking_delta");
    await eventually(() => expect(rig.isWatched()).toBe(false));
    reply.write("Hello");
    const next = new TextDecoder().decode((await body.read()).value);
    expect(next.length).toBeLessThan(2000);
    expect(JSON.parse(next.split("\n")[0].slice("data: ".length)).snapshot.lanes[0].streaming).toBe("Hello");
  });

  test.for(["/sessions/s/events", "/chat/s/stream"])(
    "a client that leaves %s leaves nothing behind",
    async (path, context) => {
      const model = handModel();
      const rig = await httpRig(context, { model });
      await rig.post("/sessions/s/prompt", { prompt: "Hi" });
      await model.next();
      const leaving = new AbortController();
      const [unread, cancelled] = [await rig.fetch(path, { signal: leaving.signal }), await rig.fetch(path)];
      expect(unread.status).toBe(200);
      await cancelled.body.cancel();
      expect(rig.isWatched()).toBe(true);
      leaving.abort();
      expect(rig.isWatched()).toBe(false);
    },
  );
});
