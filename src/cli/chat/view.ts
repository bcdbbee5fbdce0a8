import type { Lane } from "../../core/lane/lane.js";
import { textOf } from "../../core/ports/index.js";
import type { HarnessEvent } from "../../core/session/events.js";
import { nameOf } from "../../core/setup/models.js";
import { addUsage, noUsage } from "../../core/values/usage.js";
import type { CommandAgent } from "../agent.js";
import { describeCall, describeUsage } from "../describe.js";
import { progressLine } from "../progress.js";
import { coloursOf, oneLine } from "../terminal.js";
import { entryLines } from "../transcript.js";
import type { Screen } from "./screen.js";

const { dim } = coloursOf(process.stdout);
const ASSUMED_WINDOW = 128_000;

/** Puts a lane's events on the screen. */
export class View {
  readonly #spent = noUsage();
  /** What was typed during a run, by its id in the queue. */
  readonly #queued = new Map<string, string>();
  #streamed = false;
  #refreshes = 0;

  constructor(
    private readonly screen: Screen,
    private readonly agent: CommandAgent,
    private readonly lane: Lane,
  ) {
    agent.harness.subscribe((event) => this.#show(event));
  }

  /** Shows the model, how full its window is, and what this chat has used. */
  async refresh(): Promise<void> {
    const mine = ++this.#refreshes;
    const { model: ref, contextTokens } = await this.lane.snapshot();
    const model = this.agent.models.find(ref);
    const window = model.contextWindow ?? (await model.describe?.())?.contextWindow ?? ASSUMED_WINDOW;
    // Looking a window up takes time, so an older refresh can end after a newer one.
    if (mine !== this.#refreshes) return;
    const context = `context ${Math.round((100 * contextTokens) / window)}%`;
    this.screen.update({ status: [nameOf(ref), context, describeUsage(this.#spent), "/help"].join(" · ") });
  }

  /** Steers the open run, and shows the text as queued until it leaves the queue. */
  async steer(text: string): Promise<void> {
    const id = crypto.randomUUID();
    this.#queued.set(id, text);
    await this.lane.steer(text, { id }).catch((error) => {
      this.#queued.delete(id);
      throw error;
    });
  }

  #show(event: HarnessEvent): void {
    const { screen } = this;
    const own = event.lane === this.lane.name;
    const work = (what: string) => screen.update({ activity: `${what}  (Enter steers, Esc aborts)` });
    if (event.type === "usage") addUsage(this.#spent, event.usage);
    else if (own && event.type === "queue_update") {
      const texts = event.queue.flatMap(({ id }) => this.#queued.get(id) ?? []);
      screen.update({ queued: texts.map((text) => oneLine(`Queued: ${text}`)).join("\n") });
    } else if (event.type === "tool_start") work(`Running ${describeCall(event, 40)}`);
    else if (event.type === "tool_update") work(`│ ${oneLine(lastLine(event.progress), 48)}`);
    else if (own && event.type === "turn_end") this.refresh().catch(() => {});
    else if (own && event.type === "message_start") {
      this.#streamed = false;
      work("Thinking…");
    } else if (own && event.type === "message_update" && event.assistantMessageEvent.type === "text_delta") {
      this.#streamed = true;
      screen.stream(event.assistantMessageEvent.delta);
      work("Writing…");
    } else if (own && event.type === "message_end") {
      if (!this.#streamed) screen.stream(textOf(event.message.content));
      screen.endStream();
    } else if (own && event.type === "entry_added" && event.entry.type === "message") {
      if (event.entry.message.role !== "assistant") screen.say(entryLines(event.entry).join("\n"));
    }
    const line = own && event.type === "tool_end" ? undefined : progressLine(event);
    if (line === undefined) return;
    screen.endStream();
    screen.say(dim(own ? line : `  ${line}`));
  }
}

function lastLine(progress: unknown): string {
  const output = (progress as { output?: unknown } | null)?.output;
  return typeof output === "string"
    ? (output
        .trimEnd()
        .split(/[\r\n]/)
        .at(-1) ?? "")
    : JSON.stringify(progress);
}
