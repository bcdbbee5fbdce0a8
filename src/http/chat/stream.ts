import type { Outcome } from "../../core/session/records.js";
import { MAIN } from "../../core/state/checkpoint.js";
import { waitsForCaller } from "../../core/state/wait.js";
import type { PoolEvent } from "../../pool/watch.js";
import type { Call } from "../call.js";
import { publicError } from "../errors.js";
import { EventStream, frame } from "../event-stream.js";
import { type Chunk, type HeldParts, type LiveStep, ReplyChunks } from "./chunks.js";
import type { Reply } from "./messages.js";
import { ChatReader } from "./reader.js";
import type { Transcript } from "./transcript.js";

/** A stream stays open through a sleep or an outage that is shorter than this. */
const LONGEST_PAUSE_MS = 60_000;

/** The events after which the log has something new to show. */
const NEWS = new Set<PoolEvent["type"]>(["snapshot", "entry_added", "tool_start", "tool_end", "run_suspend"]);

/** Which reply to send, and until when. */
export interface ReplySource {
  /** Undefined until it has begun. */
  find(transcript: Transcript): Reply | undefined;
  /** Resolves when there is no more to come without someone's doing. */
  rest(signal: AbortSignal): Promise<Outcome | undefined>;
  held?: HeldParts;
  /** One that has read the session already. */
  reader?: ChatReader;
}

export const isAsleep = ({ run }: Reply) =>
  run.status === "suspended" && !waitsForCaller(run) && (run.wakeAt ?? Infinity) > Date.now() + LONGEST_PAUSE_MS;

/**
 * One assistant message, as the AI SDK's stream. What is stored comes from the log, and only the text in flight from
 * events, so a gap in those loses nothing.
 */
export class ReplyStream {
  readonly #stream: EventStream;
  #reader: ChatReader;
  #reply: Reply | undefined;
  #chunks: ReplyChunks | undefined;
  #hasNews = true;
  /** The step in flight, which follows the entry `#liveLeafId`. */
  #live = newStep();
  #liveLeafId: string | null | undefined;
  /** A snapshot has the text so far, but not the reasoning. */
  #hasAllReasoning = true;
  #rest: { outcome?: Outcome; thrown?: unknown } | undefined;

  constructor(
    private readonly call: Call,
    private readonly source: ReplySource,
  ) {
    this.#stream = new EventStream(call.request);
    this.#reader = source.reader ?? new ChatReader(1);
  }

  async respond(): Promise<Response> {
    const stream = this.#stream;
    const watch = await this.call.pool.watch(this.call.sessionId, (event) => this.#hear(event), { messages: false });
    stream.onEnd(watch.unsubscribe);
    this.#hear({ type: "snapshot", snapshot: watch.snapshot });
    this.source
      .rest(stream.signal)
      .then(
        (outcome) => (this.#rest = { outcome }),
        (thrown) => (this.#rest = { thrown }),
      )
      .then(stream.announce);
    return stream.respond(() => this.#take(), { "x-vercel-ai-ui-message-stream": "v1" });
  }

  #hear(event: PoolEvent): void {
    if (NEWS.has(event.type)) {
      this.#hasNews = true;
      this.#stream.announce();
    }
    if (event.type === "snapshot") {
      const { leafId, streaming } = event.snapshot.lanes.find(({ lane }) => lane === MAIN) ?? {};
      this.#live = newStep(streaming);
      this.#liveLeafId = leafId;
      this.#hasAllReasoning = false;
    } else if (event.lane !== MAIN) return;
    else if (event.type === "message_update") {
      const { type, delta } = event.assistantMessageEvent;
      const isReasoning = type === "thinking_delta" && this.#hasAllReasoning;
      const text = type === "text_delta" ? this.#live.text : isReasoning && this.#live.reasoning;
      if (!text) return;
      text.whole += delta;
      text.added += delta;
      this.#stream.announceSoon();
    } else if (event.type === "entry_added" || event.type === "message_start" || event.type === "retry") {
      this.#live = newStep();
      this.#hasAllReasoning = true;
      if (event.type === "entry_added") this.#liveLeafId = event.entry.id;
    }
  }

  async #take(): Promise<string> {
    try {
      const ending = await this.#advance();
      const text = [...(this.#chunks?.take() ?? []), ...(ending ?? [])].map(frame).join("");
      return ending ? this.#last(text) : text;
    } catch (thrown) {
      const { error } = publicError(thrown, this.call.site.onError, this.#stream.signal);
      return this.#last(frame({ type: "error", errorText: error.message }));
    }
  }

  #last(text: string): string {
    this.#stream.finish();
    return `${text}data: [DONE]\n\n`;
  }

  /** Brings the chunks up to date. Gives the last ones, if the stream is at its end. */
  async #advance(): Promise<Chunk[] | undefined> {
    // Taken before the log is read, so that the log has all that came before the end.
    const rest = this.#rest;
    if (rest && "thrown" in rest) throw rest.thrown;
    if (this.#hasNews || rest) await this.#read();
    const mayBeOld = this.source.held !== undefined || rest?.outcome?.status !== "suspended";
    if (rest && !this.#reply && mayBeOld && this.#reader.prompts < Infinity) {
      // The request repeated an old one, or answered for the background call of an old reply.
      this.#reader = new ChatReader();
      await this.#read();
    }
    const reply = this.#reply;
    const { transcript, leafId } = this.#reader;
    const last = transcript.lastReply;
    // A reply is over when the user speaks again. Only a verdict can still change it.
    const isOver = reply !== undefined && reply !== last && !this.source.held;
    if (rest || isOver || (last && isAsleep(last))) return this.#end(rest?.outcome);
    if (reply === last && leafId === this.#liveLeafId) this.#chunks?.addLive(this.#live);
    return undefined;
  }

  async #read(): Promise<void> {
    this.#hasNews = false;
    const { transcript } = await this.call.read((session) => this.#reader.read(session));
    this.#reply ??= this.source.find(transcript);
    if (!this.#reply) return;
    this.#chunks ??= new ReplyChunks(this.#reply, this.source.held);
    this.#chunks.addStored(this.#reply);
  }

  #end(outcome: Outcome | undefined): Chunk[] {
    const reply = this.#reply;
    if (reply) this.#chunks?.end(reply);
    const { status, error } = reply?.run ?? outcome ?? {};
    const metadata = reply ? [{ type: "message-metadata", messageMetadata: reply.run }] : [];
    if (status === "failed") return [...metadata, { type: "error", errorText: error?.message ?? "The run failed." }];
    return [...metadata, { type: "finish", finishReason: status === "completed" ? "stop" : "other" }];
  }
}

function newStep(text = ""): LiveStep {
  return { reasoning: { whole: "", added: "" }, text: { whole: text, added: "" } };
}
