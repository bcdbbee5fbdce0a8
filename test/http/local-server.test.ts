import { once } from "node:events";
import { get } from "node:http";
import { expect, test } from "vitest";
import { serveLocally } from "../../src/http/local-server.js";
import { httpRig } from "./rig.js";

async function start(context) {
  const { pool } = await httpRig(context);
  const server = await serveLocally({ pool, token: "the-token" });
  context.onTestFinished(server.close);
  // `fetch` would not send these headers as a browser does.
  async function ask(path, headers = {}) {
    const [response] = await once(get(new URL(path, server.url), { headers, agent: false }), "response");
    return response.resume();
  }
  return { ...server, ask, status: async (...request) => (await ask(...request)).statusCode };
}

const bearer = { authorization: "Bearer the-token" };

test("it listens on loopback, and wants its token", async (context) => {
  const { url, status } = await start(context);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(await status("/sessions", bearer)).toBe(200);
  expect(await status("/sessions")).toBe(401);
  expect(await status("/sessions", { authorization: "Bearer other" })).toBe(401);
  expect(await status("/sessions?token=the-token")).toBe(401);
  expect(await status("/?token=other")).toBe(401);
});

test("its link signs a browser in, with a cookie that no script can read and that is not the token", async (context) => {
  const { link, ask, status } = await start(context);
  const { headers } = await ask(link, { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" });
  const [cookie] = headers["set-cookie"];
  expect(headers.location).toBe("/");
  expect(cookie).toContain("HttpOnly");
  expect(cookie).not.toContain("the-token");
  expect(await status("/sessions", { cookie: cookie.split(";")[0], "sec-fetch-site": "same-origin" })).toBe(200);
});

test("pages of other origins, and other names for its address, are refused even with the token", async (context) => {
  const { url, status } = await start(context);
  const { port } = new URL(url);
  expect(await status("/sessions", { ...bearer, origin: url })).toBe(200);
  expect(await status("/sessions", { ...bearer, host: `localhost:${port}` })).toBe(200);
  expect(await status("/sessions", { ...bearer, origin: "http://127.0.0.1:1" })).toBe(403);
  expect(await status("/sessions", { ...bearer, origin: "null" })).toBe(403);
  expect(await status("/sessions", { ...bearer, "sec-fetch-site": "same-site" })).toBe(403);
  expect(await status("/sessions", { ...bearer, host: `rebound.test:${port}` })).toBe(403);
});
