import { emitKeypressEvents, type Interface, type Key } from "node:readline";
import { Writable } from "node:stream";
import { createLogUpdate } from "log-update";
import { stdout } from "../stdout.js";
import { coloursOf, oneLine, safe } from "../terminal.js";
import { Input } from "./input.js";
import { MarkdownLines } from "./markdown.js";

const { cyan, dim, inverse, yellow } = coloursOf(process.stdout);
const FRAME_MS = 30;
/** Short, so that it does not wrap when the window shrinks. */
const RULE = "─".repeat(20);
const DRAFT_FIRST = "A question waits. Send your message first, or clear it with Ctrl-C.";
/** Turns bracketed paste on and the cursor off, and back. */
const [ENTER, LEAVE] = ["\x1b[?2004h\x1b[?25l", "\x1b[?2004l\x1b[?25h"];

/** What the user can do. */
export interface Controls {
  /** `isAnswer` is false for text that was begun before the question on the screen appeared. */
  submit(text: string, isAnswer: boolean): void;
  /** Esc, or Ctrl-C on an empty line. */
  interrupt(key: "escape" | "ctrl-c"): void;
  quit(): void;
}

/** The lines around the input, which are drawn again with every frame. */
type Live = Record<"partial" | "activity" | "queued" | "question" | "status", string>;

/** A transcript that scrolls as any output does, above a few live lines: work in progress, the input and a status. */
export class Screen {
  readonly input = new Input();
  /** What Tab can complete. */
  completions: readonly string[] = [];
  controls: Controls | undefined;
  #live: Live = { partial: "", activity: "", queued: "", question: "", status: "" };
  #markdown = new MarkdownLines();
  /** What has come of a paste that is under way. */
  #paste: string | undefined;
  /** Whether the input holds text that is older than the question. */
  #hasDraft = false;
  /** What joins the transcript with the next frame. */
  #unsaid = "";
  #frame: NodeJS.Timeout | undefined;
  #closed = false;
  readonly #draw = createLogUpdate(stdout, { showCursor: true });
  readonly #writes = [process.stdout.write, process.stderr.write] as const;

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
    emitKeypressEvents(process.stdin, { escapeCodeTimeout: 50 } as unknown as Interface);
    process.stdin.setRawMode(true).resume();
    process.stdin.on("end", () => this.controls?.quit());
    process.stdin.on("keypress", (text: string | undefined, key: Key) => {
      this.#press(text, key);
      this.#hasDraft &&= this.input.text !== "" || this.#paste !== undefined;
      this.update();
    });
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
    const lines = (this.#live.partial + delta).split("\n");
    const partial = lines.pop();
    for (const line of lines) this.say(this.#markdown.draw(line));
    this.update({ partial });
  }

  endStream(): void {
    if (this.#live.partial) this.stream("\n");
    this.#markdown = new MarkdownLines();
  }

  update(live?: Partial<Live>): void {
    Object.assign(this.#live, live);
    if (live?.question !== undefined) this.#hasDraft = this.input.text !== "" || this.#paste !== undefined;
    if (!this.#closed) this.#frame ??= setTimeout(() => this.#render(), FRAME_MS);
  }

  /** Puts text back in the input, before what is there. */
  type(text: string): void {
    this.input.insert([text, this.input.take()].filter(Boolean).join("\n"));
    this.#hasDraft = true;
    this.update();
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.controls = undefined;
    clearTimeout(this.#frame);
    this.#draw.clear();
    // After a hang-up there is no terminal to restore.
    process.stdin
      .on("error", () => {})
      .setRawMode(false)
      .pause();
    stdout.write(this.#unsaid + LEAVE);
    [process.stdout.write, process.stderr.write] = this.#writes;
  }

  #matches(): string[] {
    const { text } = this.input;
    return /^\/\S*$/.test(text) ? this.completions.filter((name) => name.startsWith(text)) : [];
  }

  #render(): void {
    this.#frame = undefined;
    const { partial, activity, queued, question, status } = this.#live;
    const { text, cursor } = this.input;
    const [under = "\n"] = text.slice(cursor, cursor + 2);
    const rest = under === "\n" ? text.slice(cursor) : text.slice(cursor + under.length);
    const typed = safe(text.slice(0, cursor)) + inverse(under === "\n" ? " " : safe(under)) + safe(rest);
    const width = (process.stdout.columns || 80) - 1;
    const lines = [
      partial && this.#markdown.draw(partial.slice(-width * 20), false),
      activity && dim(oneLine(activity, width)),
      queued && dim(queued),
      question && yellow(this.#hasDraft ? DRAFT_FIRST : question),
      dim(RULE),
      `${cyan("›")} ${typed.replaceAll("\n", "\n  ")}`,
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

  #press(text: string | undefined, key: Key): void {
    const { input, controls } = this;
    const name = `${key.ctrl ? "ctrl-" : ""}${key.name}`;
    if (name === "paste-start") this.#paste = "";
    else if (name === "paste-end") {
      input.insert(this.#paste ?? "");
      this.#paste = undefined;
    } else if (this.#paste !== undefined) this.#paste += key.sequence;
    // Ctrl-J, Alt-Enter, and Shift-Enter where a terminal tells it from Enter.
    else if (name === "enter" || (name === "return" && key.meta) || key.sequence === "\x1b[13;2u") input.insert("\n");
    else if (name === "return") this.#enter();
    else if (name === "escape") controls?.interrupt("escape");
    else if (name === "tab") input.insert(this.#matches()[0]?.slice(input.text.length).concat(" ") ?? "");
    else if (name === "ctrl-z") this.#suspend();
    else if (name === "ctrl-c") input.take() || controls?.interrupt("ctrl-c");
    else if (name === "ctrl-d" && input.text === "") controls?.quit();
    else input.press(text, key);
  }

  /** A backslash before Enter begins a new line, as in a shell. */
  #enter(): void {
    const { input, controls } = this;
    if (input.text[input.cursor - 1] === "\\") {
      input.press(undefined, { name: "backspace" });
      input.insert("\n");
    } else if (controls) controls.submit(input.take().trim(), !this.#hasDraft);
  }
}
