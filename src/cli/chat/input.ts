import { createInterface, type Key } from "node:readline";
import { PassThrough, Writable } from "node:stream";

/** readline edits one line, so a line break is kept in it as a noncharacter, which no text holds. */
const BREAK = "\ufdd0";

/** The text that the user is writing, and what they have written before. */
export class Input {
  /** Oldest first. */
  history: string[] = [];
  /** While the user is back in the history: how far, and what they were writing. */
  #recalled: { steps: number; draft: string } | undefined;
  // It gets the keys that are passed on to it, and what it would draw is dropped.
  readonly #editor = createInterface({
    input: new PassThrough(),
    output: new Writable({ write: (_chunk, _encoding, done) => done() }),
    terminal: true,
    historySize: 0,
  });

  get text(): string {
    return this.#editor.line.replaceAll(BREAK, "\n");
  }

  get cursor(): number {
    return this.#editor.cursor;
  }

  insert(text: string): void {
    this.#editor.write(text.replace(/\r\n?|\n/g, BREAK));
  }

  /** Empties the input, and gives what it held. */
  take(): string {
    const { text } = this;
    for (const name of ["e", "u"]) this.#editor.write(null, { ctrl: true, name });
    this.#recalled = undefined;
    return text;
  }

  remember(text: string): void {
    if (text !== this.history.at(-1)) this.history.push(text);
  }

  /** Applies a key that edits or moves. */
  press(text: string | undefined, key: Key): void {
    const isUp = key.name === "up" || (key.ctrl && key.name === "p");
    const isDown = key.name === "down" || (key.ctrl && key.name === "n");
    if (!isUp && !isDown) this.#editor.write(text ?? "", key);
    else if (!this.#moveByLine(isUp ? -1 : 1)) this.#recall(isUp ? 1 : -1);
  }

  /** False if the text has no such line. */
  #moveByLine(step: number): boolean {
    const lines = this.text.split("\n");
    const before = this.text.slice(0, this.cursor).split("\n");
    const row = before.length - 1 + step;
    const line = lines[row];
    if (line === undefined) return false;
    const target = [...lines.slice(0, row), line.slice(0, before.at(-1)?.length)].join("\n").length;
    while ((target - this.cursor) * step > 0) this.#editor.write(null, { name: step < 0 ? "left" : "right" });
    return true;
  }

  #recall(step: number): void {
    const { steps: before = 0, draft = this.text } = this.#recalled ?? {};
    const steps = before + step;
    if (steps < 0 || steps > this.history.length) return;
    this.take();
    this.insert(steps === 0 ? draft : (this.history.at(-steps) as string));
    this.#recalled = steps === 0 ? undefined : { steps, draft };
  }
}
