import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import type { Program, StartedProgram } from "../node-shell.js";
import { LAUNCHER, type Order, type Report } from "./launcher.js";

const ISOLATION = "--unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session".split(" ");

/** One running bubblewrap. All that is in it ends with it, and it ends with this process. */
export class Sandbox {
  /** Rejects with bubblewrap's own words if it cannot start. */
  readonly ready: Promise<void>;
  readonly #child: ChildProcessWithoutNullStreams;
  /** The commands that someone waits for. Each is told `undefined` if the sandbox ends first. */
  readonly #commands = new Map<number, (report: Report | undefined) => void>();
  #nextId = 0;
  #isRetired = false;

  constructor(
    bwrap: string,
    args: readonly string[],
    private readonly onRetired: () => void,
  ) {
    const launcher = [process.execPath, "--input-type=commonjs", "-e", LAUNCHER];
    this.#child = spawn(bwrap, [...ISOLATION, ...args, "--", ...launcher], { cwd: "/", env: {}, detached: true });
    this.ready = new Promise((resolve, reject) => {
      let complaint = "";
      const ended = (error?: unknown) => {
        this.retire();
        reject(error instanceof Error ? error : new Error(complaint.trim() || "bubblewrap ended at once."));
        for (const tell of this.#commands.values()) tell(undefined);
      };
      this.#child.on("error", ended).on("close", ended);
      this.#child.stdin.on("error", () => {});
      this.#child.stderr.on("data", (text) => {
        complaint = (complaint + text).slice(0, 2000);
      });
      createInterface({ input: this.#child.stdout }).on("line", (line) => {
        const report = parse(line);
        if (report?.type === "ready") resolve(this.#adjust());
        else if (report?.type === "idle" && this.#commands.size === 0) this.retire();
        else if (report?.id !== undefined) this.#commands.get(report.id)?.(report);
      });
    });
  }

  get isRetired(): boolean {
    return this.#isRetired;
  }

  /** Ends the sandbox, with its background jobs, once its commands have returned. */
  retire(): void {
    if (!this.#isRetired) this.onRetired();
    this.#isRetired = true;
    this.#adjust();
  }

  start(program: Program): Promise<StartedProgram> {
    const id = this.#nextId++;
    const output = new PassThrough();
    return new Promise((resolve, reject) => {
      let exit: (status: number | undefined) => void;
      const exited = new Promise<number | undefined>((settle) => {
        exit = settle;
      });
      const echo = (text: string) => this.#send({ id, echo: text });
      const release = () => {
        this.#commands.delete(id);
        this.#adjust();
      };
      this.#commands.set(id, (report) => {
        if (report?.type === "failed") {
          release();
          return reject(Object.assign(new Error(String(report.value)), { code: report.value }));
        }
        // Should the sandbox end before it answers, the program may have started all the same.
        resolve({ output, exited, echo, release });
        if (report?.type === "output" && output.writable) output.write(String(report.value));
        if (!report || report.type === "end") output.end();
        if (!report || report.type === "exit") exit(report && Number(report.value));
      });
      this.#adjust();
      this.#send({ id, ...program });
    });
  }

  #send(order: Order): void {
    this.#child.stdin.write(`${JSON.stringify(order)}\n`);
  }

  /** Only a command that someone waits for keeps this process, or a retired sandbox, alive. */
  #adjust(): void {
    const isBusy = this.#commands.size > 0;
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, stdin, stdout, stderr] as unknown as Socket[])
      handle[isBusy ? "ref" : "unref"]();
    if (this.#isRetired && !isBusy) this.#child.kill("SIGKILL");
  }
}

/** A command can tamper with the launcher, so nothing that it says may throw here. */
function parse(line: string): Report | undefined {
  try {
    return JSON.parse(line, (key, value) => (key !== "" && typeof value === "object" ? undefined : value));
  } catch {
    return undefined;
  }
}
