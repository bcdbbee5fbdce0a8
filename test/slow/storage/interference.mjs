// A process that does to a store what it is told, one line of JSON at a time: node interference.mjs KIND.
import { readdirSync, writeSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

const kind = process.argv[2];
const storageAt = (await import(`../../../dist/${kind}.js`))[`${kind}Storage`];
const sessions = new Map();

function must(result) {
  if (result.ok) return result.value;
  throw result.error;
}

const readEverything = (place) =>
  Promise.allSettled(
    readdirSync(dirname(place), { recursive: true }).map((name) => readFile(join(dirname(place), name))),
  );

const commands = {
  /** Opens the session unless it is open, and adds an item. After a failure the session is closed. */
  async write({ at, id, body }) {
    try {
      if (!sessions.has(id)) {
        const session = { handle: must(await storageAt(at).open(id)) };
        sessions.set(id, session);
        session.end = must(await session.handle.read({ limit: 1, reverse: true }))[0]?.seq ?? 0;
      }
      const session = sessions.get(id);
      const item = { seq: session.end + 1, stream: "main", body: JSON.stringify(body) };
      must(await session.handle.append([item], { expectedSeq: session.end, sync: session.end % 2 === 0 }));
      session.end++;
    } catch (error) {
      await commands.close({ id });
      throw error;
    }
  },
  /** Writes while other threads of this process open and close the store's files. */
  async flood({ at, id, count }) {
    await commands.write({ at, id, body: "0" });
    let flooding = true;
    const reading = (async () => {
      while (flooding) await readEverything(at);
    })();
    try {
      for (let body = 1; body < count; body++) {
        await commands.write({ at, id, body: `${body}`.padEnd(9000) });
        await new Promise(setImmediate);
      }
    } finally {
      flooding = false;
      await reading;
    }
  },
  async close({ id }) {
    await sessions.get(id)?.handle.close();
    sessions.delete(id);
  },
  grep: ({ at }) => readEverything(at).then(() => {}),
  async read({ at, id }) {
    const handle = must(await storageAt(at).open(id, { readOnly: true }));
    try {
      const bodies = [];
      for (let page; page?.length !== 0; ) {
        page = must(await handle.read({ after: bodies.length, limit: 1000 }));
        bodies.push(...page.map(({ body }) => JSON.parse(body)));
      }
      return bodies;
    } finally {
      await handle.close();
    }
  },
};

for await (const line of createInterface(process.stdin)) {
  const { command, ...args } = JSON.parse(line);
  const answer = await commands[command](args).then(
    (value) => ({ value }),
    (error) => ({ error: `${error.code}: ${error.message}` }),
  );
  writeSync(1, `${JSON.stringify(answer)}\n`);
}
