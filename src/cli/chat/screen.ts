import { createInterface, type Interface, type Key } from "node:readline";
import { Writable } from "node:stream";
import { createLogUpdate } from "log-update";
import { stdout } from "../stdout.js";
import { coloursOf, oneLine, safe } from "../terminal.js";

const { cyan, dim, inverse, yellow } = coloursOf(process.stdout);
const FRAME_MS = 30;
/** Short, so that it does not wrap when the window shrinks. */
const RULE = "─".repeat(20);
/** Turns bracketed paste on and the cursor off, and back. */
const [ENTER, LEAVE] = ["\x1b[?2004h\x1b[?25l", "\x1b[?2004l\x1b[?25h"];

/** What the user can do. */
export interface Controls {
  submit(text: string): void;
  /** Esc, or Ctrl-C on an empty line. */
  interrupt(key: "escape" | "ctrl-c"): void;
  quit(): void;
}

/** A transcript that scrolls as any output does, above a few live lines: work in progress, the input and a status. */
export class Screen {
  /** What Tab can complete. */
  completions: readonly string[] = [];
  controls: Controls | undefined;
  #live = { partial: "", activity: "", question: "", status: "" };
  /** The finished lines of a paste. */
  #pasted: string[] = [];
  #pasting = false;
  /** What joins the transcript with the next frame. */
  #unsaid = "";
  #frame: NodeJS.Timeout | undefined;
  #closed = false;
  readonly #draw = createLogUpdate(stdout, { showCursor: true });
  readonly #writes = [process.stdout.write, process.stderr.write] as const;
  // readline edits the line and keeps the history. What it would draw is dropped.
  readonly #editor: Interface = createInterface({
    input: process.stdin,
    output: new Writable({ write: (_chunk, _encoding, done) => done() }),
    terminal: true,
    escapeCodeTimeout: 50,
  });

  constructor() {
    stdout.write(ENTER);
    process.on("exit", () => this.close());
    // What an extension prints joins the transcript.
    const printed = new Writable({
      write: (chunk, _encoding, done) => {
        if (chunk.length > 0) this.say(String(chunk).replace(/\n$/, ""));
        done();
      },
    });
    process.stdout.write = process.stderr.write = printed.write.bind(printed) as typeof stdout.write;
    this.#editor.on("line", (line) => this.#enter(line));
    this.#editor.on("SIGINT", () => this.#cancel());
    this.#editor.on("SIGTSTP", () => this.#suspend());
    this.#editor.on("close", () => this.controls?.quit());
    process.stdin.on("keypress", (_, key: Key) => this.#press(key));
    process.stdout.on("resize", () => this.update());
    this.update();
  }

  /** Adds to the transcript. The text must be safe. */
  say(text: string): void {
    this.#unsaid += `${text}\n`;
    this.update();
  }

  /** Adds a piece of a reply. Each line joins the transcript once it is whole. */
  stream(delta: string): void {
    const text = this.#live.partial + delta;
    const end = text.lastIndexOf("\n");
    if (end >= 0) this.say(safe(text.slice(0, end + 1)).slice(0, -1));
    this.update({ partial: text.slice(end + 1) });
  }

  endStream(): void {
    if (this.#live.partial) this.stream("\n");
  }

  update(live?: Partial<Record<"partial" | "activity" | "question" | "status", string>>): void {
    Object.assign(this.#live, live);
    if (!this.#closed) this.#frame ??= setTimeout(() => this.#render(), FRAME_MS);
  }

  /** Puts text back in the input. */
  type(text: string): void {
    const lines = text.replaceAll("\r", "").split("\n");
    this.#editor.write(lines.pop() ?? "");
    this.#pasted.push(...lines);
    this.update();
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.controls = undefined;
    clearTimeout(this.#frame);
    this.#draw.clear();
    this.#editor.close();
    stdout.write(this.#unsaid + LEAVE);
    [process.stdout.write, process.stderr.write] = this.#writes;
  }

  #matches(): string[] {
    const { line } = this.#editor;
    return /^\/\S*$/.test(line) ? this.completions.filter((name) => name.startsWith(line)) : [];
  }

  #render(): void {
    this.#frame = undefined;
    const { partial, activity, question, status } = this.#live;
    const { line, cursor } = this.#editor;
    const [under = " ", ...after] = line.slice(cursor);
    const before = [...this.#pasted, line.slice(0, cursor)].join("\n  ");
    const width = (process.stdout.columns || 80) - 1;
    const lines = [
      partial && safe(partial.slice(-width * 20)),
      activity && dim(oneLine(activity, width)),
      question && yellow(question),
      dim(RULE),
      `${cyan("›")} ${safe(before)}${inverse(safe(under))}${safe(after.join(""))}`,
      dim(oneLine(this.#matches().join(" · ") || status, width)),
    ];
    // Each frame is drawn afresh, since log-update's patches misplace lines when the height changes.
    process.stdout.cork();
    this.#draw.clear();
    stdout.write(this.#unsaid);
    this.#unsaid = "";
    this.#draw(lines.filter(Boolean).join("\n").replaceAll("\t", "  "));
    process.stdout.uncork();
  }

  #enter(line: string): void {
    this.#pasted.push(line);
    if (!this.#pasting) this.controls?.submit(this.#pasted.splice(0).join("\n").trim());
  }

  /** Ctrl-Z. The signal holds this call until `fg`. */
  #suspend(): void {
    if (process.platform === "win32") return;
    this.#draw.clear();
    stdout.write(LEAVE);
    process.stdin.setRawMode(false);
    process.kill(0, "SIGTSTP");
    process.stdin.setRawMode(true);
    stdout.write(ENTER);
  }

  #cancel(): void {
    if (!this.#editor.line && this.#pasted.length === 0) this.controls?.interrupt("ctrl-c");
    if (this.#closed) return;
    this.#pasted = [];
    for (const name of ["e", "u"]) this.#editor.write(null, { ctrl: true, name });
  }

  #press({ name }: Key): void {
    if (name === "paste-start" || name === "paste-end") this.#pasting = name === "paste-start";
    if (name === "escape") this.controls?.interrupt("escape");
    if (name === "tab" && !this.#pasting) {
      this.#editor.write(null, { name: "backspace" });
      const [match] = this.#matches();
      if (match) this.#editor.write(`${match.slice(this.#editor.line.length)} `);
    }
    this.update();
  }
}
