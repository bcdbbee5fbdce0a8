import type { Worker } from "node:worker_threads";
import { Turns } from "../core/ports/turns.js";

/** What was found in one text. Lines count from 0, and `start`, `end` and `at` are positions in the text. */
export interface Matches {
  found: { line: number; start: number; end: number; at: number }[];
  /** How many separators were passed: all of them, unless time ran out in this text. */
  lines: number;
}

/** One `Matches` for each text. After a timeout, the last is that of the text in which time ran out. */
interface Answer {
  texts: Matches[];
  timedOut: boolean;
}

/** Source text, so that it needs no file and survives any bundler. Only the engine can interrupt a regular expression. */
const THREAD = String.raw`
const { parentPort } = process.getBuiltinModule("node:worker_threads");
const { createContext, runInContext } = process.getBuiltinModule("node:vm");
const context = createContext();

function search(pattern, text, separator, matches) {
  for (let start = 0; start < text.length; ) {
    const next = text.indexOf(separator, start);
    const stop = next < 0 ? text.length : next;
    const end = text[stop - 1] === "\r" ? stop - 1 : stop;
    const match = pattern.exec(text.slice(start, end));
    if (match) matches.found.push({ line: matches.lines, start, end, at: start + match.index });
    if (next >= 0) matches.lines++;
    start = stop + 1;
  }
}

parentPort.on("message", ({ pattern, texts, separator }) => {
  const answer = { texts: [], timedOut: false };
  context.work = () => {
    for (const text of texts) {
      answer.texts.push({ found: [], lines: 0 });
      search(pattern, text, separator, answer.texts.at(-1));
    }
  };
  try {
    runInContext("work()", context, { timeout: 2000 });
  } catch (error) {
    if (error.code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    answer.timedOut = true;
  }
  parentPort.postMessage(answer);
});`;

let worker: Worker | undefined;
const turns = new Turns();

/**
 * Matches each line of some texts. A pattern can backtrack for years, so this happens on another thread, for two seconds
 * at most. All searches of the process take turns on that thread: batch the work.
 */
export function matchLines(pattern: RegExp, texts: readonly string[], separator = "\n"): Promise<Answer> {
  return turns.run("thread", async () => {
    const [{ Worker }, { default: events }] = await Promise.all([import("node:worker_threads"), import("node:events")]);
    // It must not run the host's preloads, which the flags and NODE_OPTIONS name.
    worker ??= new Worker(THREAD, { eval: true, execArgv: [], env: {} });
    worker.ref();
    worker.postMessage({ pattern, texts, separator });
    const [answer] = await events.once(worker, "message").catch((error) => {
      worker = undefined;
      throw error;
    });
    worker.unref();
    return answer;
  });
}
