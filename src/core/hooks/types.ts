import type {
  Content,
  ContentBlock,
  JsonObject,
  Message,
  ModelRef,
  ModelReply,
  ModelRequest,
  RunContext,
  UserMessage,
} from "../ports/index.js";
import type { CompactionReason } from "../session/events.js";
import type { CallInfo, Intent, StepKind } from "../session/records.js";
import type { Input, MessageInput } from "../values/input.js";

/** A hook's view of a summary that is about to be written. */
interface SummaryResult {
  /** Ends the operation as `declined`, or skips an automatic compaction. */
  decline?: boolean;
  /** Used as it is, with no request to a model. */
  summary?: string;
  /** Added to the request for the summary. */
  instructions?: string;
}

/** What each hook is told, and what it may answer. Events and results are plain JSON. */
export interface HookTypes {
  /** Before a prompt is accepted. A throw refuses it. */
  before_run: {
    event: { prompt: UserMessage[] };
    result: { messages?: MessageInput[] };
  };
  /** Before a call starts. A throw blocks it. Once it is approved only `block` counts, and `args` if it was `edited`. */
  before_tool: {
    event: CallInfo & { readOnly: boolean; approved: boolean; edited?: true };
    result: { block?: { reason: string }; args?: JsonObject; ask?: boolean | { reason?: string } };
  };
  /** Before a result is stored. A throw withholds it. */
  after_tool: {
    event: CallInfo & { content: ContentBlock[]; isError: boolean };
    result: { content?: Content; isError?: boolean; terminate?: boolean };
  };
  /** Changes what the model sees, in summaries too, and not what is stored. A throw fails the run. */
  transform_context: {
    event: { step: StepKind; messages: readonly Message[] };
    result: { messages?: readonly (Message | MessageInput)[] };
  };
  /** Before each attempt at a request. A throw fails the run. */
  before_request: {
    event: ModelRequest & { model: ModelRef };
    result: Partial<Pick<ModelRequest, "systemPrompt" | "tools" | "thinkingLevel" | "maxTokens">> &
      HookTypes["transform_context"]["result"];
  };
  /** Before a reply is stored. */
  after_response: {
    event: ModelReply & { step: StepKind; model: ModelRef };
    result: { content?: string | ModelReply["content"] };
  };
  /** When a run is about to complete. `followUp` keeps it going. */
  before_run_end: {
    event: { text: string; turns: number };
    result: { followUp?: Input };
  };
  /** Before an open operation goes on. */
  before_resume: {
    event: { kind: Intent["kind"] };
    result: Record<string, never>;
  };
  /** Before `messages` are summarised. A throw fails the operation. */
  before_compaction: {
    event: { reason: CompactionReason; tokens: number; messages: Message[]; instructions?: string };
    result: SummaryResult;
  };
  /** Before a lane leaves `messages` behind. A throw fails the operation. */
  before_navigation: {
    event: { fromId: string | null; targetId: string | null; messages: Message[]; instructions?: string };
    result: SummaryResult;
  };
}

/** The name of one of the ten hooks. */
export type HookName = keyof HookTypes;
/** What a hook is told. It is a copy: only what the hook returns has an effect. */
export type HookEvent<Name extends HookName> = HookTypes[Name]["event"] & {
  lane: string;
  runId: string;
  context?: RunContext;
};
/** What a hook may answer. */
export type HookResult<Name extends HookName> = HookTypes[Name]["result"];

// biome-ignore lint/suspicious/noConfusingVoidType: a hook may return nothing at all
type Optional<T> = T | null | undefined | void;
/** A hook. */
export type Hook<Name extends HookName> = (
  event: HookEvent<Name>,
) => Optional<HookResult<Name>> | Promise<Optional<HookResult<Name>>>;
