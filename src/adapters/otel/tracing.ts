import type { TracerProvider } from "@opentelemetry/api";
import type { Extension } from "../../core/harness.js";
import { check, checkFields } from "../../core/ports/check.js";
import { AgentHarnessError, messageOf } from "../../core/ports/index.js";
import { Spans } from "./spans.js";

/** Where spans go, and what they hold. */
export interface TracingOptions {
  /** By default the global one. One given here is flushed when the harness closes. */
  tracerProvider?: TracerProvider & { forceFlush?(): Promise<void> };
  /** Names the runs' spans. A subagent's are named after its tool. */
  agentName?: string;
  /** Records prompts, replies, arguments, results and the text of errors, any of which can hold users' data. */
  captureContent?: boolean;
}

/** An extension that reports runs, model requests and tool calls as OpenTelemetry spans on the GenAI conventions. */
export function tracing(options: TracingOptions = {}): Extension {
  check(!("hooks" in options), "tracing makes an extension. Pass tracing(), not tracing.");
  checkFields("tracing", options, ["tracerProvider", "agentName", "captureContent"]);
  return async (harness) => {
    const api = await import("@opentelemetry/api").catch((cause) => {
      const message = "Tracing needs the OpenTelemetry API. Run: npm install @opentelemetry/api";
      throw new AgentHarnessError("dependency_missing", message, { cause });
    });
    const tracer = (options.tracerProvider ?? api.trace).getTracer("belay-harness");
    const spans = new Spans(api, tracer, { ...options, sessionId: harness.session.id });
    const report = (thrown: unknown) => api.diag.error(`Belay could not trace: ${messageOf(thrown)}`);
    // A hook that throws fails the run, which a broken span processor must not do.
    const quietly =
      <Event>(observe: (event: Event) => void) =>
      (event: Event) => {
        try {
          observe(event);
        } catch (thrown) {
          report(thrown);
        }
      };

    // Hooks run in the caller's async context, and so see its active span. Events come from whichever lane wrote last.
    const { hooks } = harness;
    hooks.on("before_run", quietly(spans.expectRun));
    hooks.on("before_resume", quietly(spans.resume));
    hooks.on("before_compaction", quietly(spans.startCompaction));
    hooks.on("before_request", quietly(spans.startRequest));
    hooks.on("after_response", quietly(spans.endRequest));
    harness.subscribe(quietly(spans.observe));
    // The harness's close waits for this.
    harness.subscribe(({ type }) => type === "close" && options.tracerProvider?.forceFlush?.().catch(report));
  };
}
