// A session that can be opened, crashed and opened again, on each store.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentHarness, defineTool, memoryStorage, Session, textOf } from "belay-harness";
import { jsonlStorage } from "belay-harness/jsonl";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";

export function scratchDir() {
  const dir = mkdtempSync(join(tmpdir(), "belay-test-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export const STORES = {
  memory: () => memoryStorage(),
  sqlite: () => sqliteStorage(join(scratchDir(), "store.db")),
  jsonl: () => jsonlStorage(scratchDir()),
};

export const calls = (...list) => ({ toolCalls: list.map(([name, args = {}]) => ({ name, args })) });
export const call = (name, args = {}) => calls([name, args]);
export const never = () => new Promise(() => {});
export const transient = (more = {}) => ({ failure: { kind: "transient", message: "Overloaded.", ...more } });

export function latch() {
  let open = (_value?) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A tool that notes each start in `starts`. */
export function spyTool(name, { execute = () => "ok", ...options } = {}) {
  const starts = [];
  const tool = defineTool({
    name,
    description: name,
    parameters: z.object({ order: z.string().optional() }),
    execute(args, ctx) {
      starts.push({ args, key: ctx.idempotencyKey });
      return execute(args, ctx, starts.length);
    },
    ...options,
  });
  return Object.assign(tool, { starts });
}

/** Messages as short lines: "user: hi", "assistant: (refund)", "error: …". */
export function lines(messages) {
  return messages.map(({ role, content, isError }) => {
    const asked = content.flatMap((block) => (block.type === "toolCall" ? `(${block.name})` : []));
    return `${role === "toolResult" ? (isError ? "error" : "result") : role}: ${textOf(content)}${asked.join("")}`;
  });
}

export function rig(script, { store = "memory", modelInfo, ...defaults } = {}) {
  const storage = typeof store === "string" ? STORES[store]() : store;
  const inner = scriptedModel(script, modelInfo);
  const requests = [];
  const model = {
    ...inner,
    generate(request, ctx) {
      requests.push(request);
      return inner.generate(request, ctx);
    },
  };
  const self = {
    storage,
    model,
    requests,
    events: [],
    harness: undefined,
    suspended: [],
    async open(options = {}) {
      const session = await Session.open(storage, "s");
      const created = await AgentHarness.create({ session, model, retry: { baseDelayMs: 0 }, ...defaults, ...options });
      onTestFinished(() => created.harness.close({ graceMs: 0 }));
      created.harness.subscribe((event) => self.events.push(event));
      Object.assign(self, created);
      return created.harness;
    },
    /** Stops the harness dead, so that nothing in flight is stored, and opens another. */
    async crash(options = {}) {
      await self.harness.close({ graceMs: 0 });
      return self.open(options);
    },
    /** Resolves at the next event of a type. */
    next(type, matches = (_event) => true) {
      return new Promise((resolve) => {
        const stop = self.harness.subscribe(
          (event) => event.type === type && matches(event) && resolve(event) === stop(),
        );
      });
    },
    /** Prompts, and returns when an event of this type has come. The run goes on. */
    async promptUntil(type, input = "go", options = {}) {
      const seen = self.next(type);
      const run = self.harness.prompt(input, options);
      run.catch(() => {});
      const event = await seen;
      await new Promise((resolve) => setImmediate(resolve));
      return { run, event };
    },
    transcript: async (lane = "main") => lines((await self.harness.lane(lane).snapshot()).messages),
    types: () => self.events.map((event) => event.type),
  };
  return self;
}
