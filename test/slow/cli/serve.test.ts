import { join } from "node:path";
import { expect, test } from "vitest";
import { sandbox } from "../../support/cli.js";

const app = ["--app", join(import.meta.dirname, "../../pool/app.mjs")];

test("belay serve runs prompts for whoever has BELAY_TOKEN, and drains on SIGTERM with a stream open", async (context) => {
  const cli = sandbox(context);
  const server = cli.start(["serve", "--port", "0", "--json", ...app], { env: { BELAY_TOKEN: "secret\n" } });
  const { url } = JSON.parse((await server.until(/.*listening.*/))[0]);
  const headers = { authorization: "Bearer secret" };
  const response = await fetch(`${url}/sessions/s/prompt?wait`, { method: "POST", headers, body: '{"prompt":"Hi"}' });
  expect(await response.json()).toMatchObject({ status: "completed", text: "Hi" });

  const taken = await cli.run(["serve", "--store", "memory", "--port", new URL(url).port, ...app]);
  expect(taken).toMatchObject({ status: 1, stderr: expect.stringContaining("Choose another --port") });

  await fetch(`${url}/sessions/s/events`, { headers });
  server.process.kill("SIGTERM");
  expect(await server.done).toMatchObject({ status: 0, stderr: "Draining.\n" });
});

test("an empty BELAY_TOKEN is refused", async (context) => {
  const { status, stderr } = await sandbox(context).run(["serve", ...app], { env: { BELAY_TOKEN: "" } });
  expect(status).toBe(2);
  expect(stderr).toContain("BELAY_TOKEN is empty");
});
