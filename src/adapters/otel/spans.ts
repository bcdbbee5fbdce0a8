import type * as Api from "@opentelemetry/api";
import type { HookEvent } from "../../core/hooks/types.js";
import type { ModelRef } from "../../core/ports/index.js";
import type { HarnessEvent } from "../../core/session/events.js";
import type { Outcome } from "../../core/session/records.js";
import { chatMessage, finishReason, partsOf, providerName, usageAttributes } from "./attributes.js";

type Failure = { code: string; message?: string };
type EventOf<Type> = Extract<HarnessEvent, { type: Type }>;

/** The spans that are open on one lane. */
interface LaneSpans {
  /** The context of whoever asked for the operation. */
  caller: Api.Context;
  run?: Api.Span;
  compaction?: Api.Span;
  chat?: Api.Span;
  /** By call id, which is also the `runId` of a call's subagent. */
  tools: Map<string, { span: Api.Span; toolName: string }>;
}

/** Turns one harness's hooks and events into spans. */
export class Spans {
  readonly #lanes = new Map<string, LaneSpans>();

  constructor(
    private readonly api: typeof Api,
    private readonly tracer: Api.Tracer,
    private readonly options: { sessionId: string; agentName?: string; captureContent?: boolean },
  ) {}

  /** The prompt may yet be refused, so its span waits for `run_start`. */
  readonly expectRun = ({ lane }: HookEvent<"before_run">): void => {
    this.#lane(lane).caller = this.api.context.active();
  };

  readonly resume = ({ lane, runId, kind }: HookEvent<"before_resume">): void => {
    this.#endLane(lane, { code: "interrupted" });
    this.#lane(lane).caller = this.api.context.active();
    if (kind === "run") this.#run(lane, runId).setAttribute("belay.run.resumed", true);
  };

  readonly startCompaction = ({ lane, reason, tokens }: HookEvent<"before_compaction">): void => {
    const spans = this.#lane(lane);
    this.#endChat(spans, { code: "provider_failed" });
    const attributes = { "belay.compaction.reason": reason, "belay.compaction.tokens": tokens };
    spans.compaction = this.#start("compact", lane, this.#under(spans.run, this.api.context.active()), attributes);
  };

  readonly startRequest = (request: HookEvent<"before_request">): void => {
    this.#startChat(request.lane, request.model, this.api.context.active()).setAttributes({
      "belay.step": request.step,
      "gen_ai.output.type": request.outputSchema && "json",
      ...this.#content(() => ({
        "gen_ai.system_instructions": [{ type: "text", content: request.systemPrompt }],
        "gen_ai.input.messages": request.messages.map(chatMessage),
      })),
    });
  };

  readonly endRequest = (reply: HookEvent<"after_response">): void => {
    const spans = this.#lane(reply.lane);
    const reason = finishReason(reply);
    spans.chat?.setAttributes({
      "gen_ai.response.finish_reasons": [reason],
      ...usageAttributes(reply.usage),
      ...this.#content(() => ({
        "gen_ai.output.messages": [{ role: "assistant", parts: partsOf(reply.content), finish_reason: reason }],
      })),
    });
    this.#endChat(spans);
  };

  readonly observe = (event: HarnessEvent): void => {
    const { lane } = event;
    const spans = this.#lanes.get(lane);
    switch (event.type) {
      case "run_start":
        this.#run(lane, event.runId);
        break;
      case "run_suspend":
      case "run_end":
      case "navigation_end":
        this.#finish(lane, event.outcome, event.type === "run_end");
        break;
      case "background_end":
        // The call ran on a lane of its own, which has no event for its end.
        this.#finish(`${lane}/${event.callId}`, event.outcome, false);
        break;
      case "message_start": {
        // The reply to a deferred request comes without a request.
        const chat = spans?.chat ?? this.#startChat(lane, event.model, this.api.ROOT_CONTEXT);
        chat.setAttributes({ "belay.step": "assistant", "belay.attempt": event.attempt });
        break;
      }
      case "usage":
        // A chat that is still open has failed, and was billed all the same.
        spans?.chat?.setAttributes(usageAttributes(event.usage));
        break;
      case "retry":
        spans?.chat?.setAttributes({ "belay.attempt": event.attempt, "belay.retry.delay_ms": event.delayMs });
        this.#endChat(spans, event.error);
        break;
      case "compaction_end":
        this.#endCompaction(event);
        break;
      case "tool_start":
        this.#startTool(event).setAttributes(this.#content(() => ({ "gen_ai.tool.call.arguments": event.args })));
        break;
      case "tool_end":
        this.#endTool(event);
        break;
      case "handler_error": {
        const message = this.options.captureContent ? event.message : undefined;
        spans?.run?.addEvent("belay.handler_error", {
          handler: event.handler,
          ...(message && { message }),
        });
        break;
      }
      case "fault":
      case "close": {
        // Both cut runs off with no further event. Children end first.
        const failure = event.type === "fault" ? event.error : { code: "harness_closed" };
        for (const name of [...this.#lanes.keys()].reverse()) this.#endLane(name, failure);
      }
    }
  };

  #lane(name: string): LaneSpans {
    const spans = this.#lanes.get(name) ?? { caller: this.api.ROOT_CONTEXT, tools: new Map() };
    this.#lanes.set(name, spans);
    return spans;
  }

  /** The lane's run span. It starts here at the latest, since aborting a suspended run passes no hook. */
  #run(lane: string, runId = ""): Api.Span {
    const spans = this.#lane(lane);
    if (spans.run) return spans.run;
    const parent = lane.endsWith(`/${runId}`) ? this.#lanes.get(lane.slice(0, -runId.length - 1)) : undefined;
    const call = parent?.tools.get(runId);
    const name = call?.toolName ?? this.options.agentName;
    const context = this.#under(call?.span ?? parent?.run, spans.caller);
    spans.run = this.#start(name ? `invoke_agent ${name}` : "invoke_agent", lane, context, {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": name,
      "belay.run.id": runId,
    });
    return spans.run;
  }

  #finish(lane: string, outcome: Outcome, isRun: boolean): void {
    const { status, reason, pending, uncertain, usage, error } = outcome;
    const run = isRun ? this.#run(lane, outcome.runId) : this.#lanes.get(lane)?.run;
    // A backend adds up gen_ai.usage over spans, so the run's totals go under names of their own.
    run?.setAttributes({
      "belay.run.status": status,
      "belay.run.suspend_reason": reason,
      "belay.run.pending_calls": pending?.map((call) => call.callId),
      "belay.run.uncertain_calls": uncertain?.map((call) => call.callId),
      "belay.run.input_tokens": usage.input + usage.cacheRead + usage.cacheWrite,
      "belay.run.output_tokens": usage.output,
      "belay.run.cost": usage.cost ?? undefined,
    });
    this.#endLane(lane, error);
  }

  #startChat(lane: string, model: ModelRef, otherwise: Api.Context): Api.Span {
    const spans = this.#lane(lane);
    // A request that failed for good is followed by another when input was queued.
    this.#endChat(spans, { code: "provider_failed" });
    const attributes = { "gen_ai.provider.name": providerName(model), "gen_ai.request.model": model.id };
    spans.run?.setAttributes(attributes);
    spans.chat = this.#start(
      `chat ${model.id}`,
      lane,
      this.#under(spans.compaction ?? spans.run, otherwise),
      { "gen_ai.operation.name": "chat", ...attributes },
      this.api.SpanKind.CLIENT,
    );
    return spans.chat;
  }

  #endChat(spans: LaneSpans | undefined, failure?: Failure): void {
    this.#end(spans?.chat, failure);
    delete spans?.chat;
  }

  #endCompaction({ lane, status }: EventOf<"compaction_end">): void {
    const spans = this.#lanes.get(lane);
    const failure = status === "failed" ? { code: "summary_failed" } : undefined;
    this.#endChat(spans, failure);
    this.#end(spans?.compaction?.setAttribute("belay.compaction.status", status), failure);
    delete spans?.compaction;
  }

  #startTool({ lane, runId, callId, toolName }: EventOf<"tool_start" | "tool_end">): Api.Span {
    const spans = this.#lane(lane);
    const span = this.#start(`execute_tool ${toolName}`, lane, this.#under(this.#run(lane, runId), spans.caller), {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.type": "function",
      "gen_ai.tool.name": toolName,
      "gen_ai.tool.call.id": callId,
    });
    spans.tools.set(callId, { span, toolName });
    return span;
  }

  #endTool(event: EventOf<"tool_end">): void {
    const { tools } = this.#lane(event.lane);
    const started = tools.get(event.callId)?.span;
    const span = (started ?? this.#startTool(event)).setAttributes({
      "belay.tool.started": started !== undefined,
      "belay.tool.uncertain": event.uncertain,
      ...this.#content(() => ({ "gen_ai.tool.call.result": partsOf(event.content) })),
    });
    tools.delete(event.callId);
    this.#end(span, event.isError ? { code: event.uncertain ? "uncertain" : "tool_error" } : undefined);
  }

  #endLane(lane: string, failure: Failure | undefined): void {
    const spans = this.#lanes.get(lane);
    this.#lanes.delete(lane);
    const tools = [...(spans?.tools.values() ?? [])].map(({ span }) => span);
    for (const span of [spans?.chat, spans?.compaction, ...tools, spans?.run]) this.#end(span, failure);
  }

  #under(parent: Api.Span | undefined, otherwise: Api.Context): Api.Context {
    return parent ? this.api.trace.setSpan(otherwise, parent) : otherwise;
  }

  #start(name: string, lane: string, context: Api.Context, own: Api.Attributes, kind?: Api.SpanKind): Api.Span {
    const attributes = { "gen_ai.conversation.id": this.options.sessionId, "belay.lane": lane, ...own };
    return this.tracer.startSpan(name, { kind, attributes }, context);
  }

  #end(span: Api.Span | undefined, failure: Failure | undefined): void {
    if (failure) {
      // A provider's error can quote the prompt.
      const message = this.options.captureContent ? failure.message : undefined;
      span?.setAttribute("error.type", failure.code).setStatus({ code: this.api.SpanStatusCode.ERROR, message });
    }
    span?.end();
  }

  /** Attributes that hold content, as JSON, if it was asked for. */
  #content(values: () => Record<string, unknown>): Api.Attributes {
    if (!this.options.captureContent) return {};
    return Object.fromEntries(Object.entries(values()).map(([name, value]) => [name, JSON.stringify(value)]));
  }
}
