import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { sandbox } from "../../support/cli.js";
import { providerServer } from "../../support/provider-server.js";

const sdk = createRequire(import.meta.url).resolve("@opentelemetry/sdk-trace-base");
const EXTENSION = `
import { BasicTracerProvider, BatchSpanProcessor, ConsoleSpanExporter } from ${JSON.stringify(sdk)};
import { tracing } from "belay-harness/otel";
const spanProcessors = [new BatchSpanProcessor(new ConsoleSpanExporter(), { scheduledDelayMillis: 600000 })];
export default tracing({ tracerProvider: new BasicTracerProvider({ spanProcessors }) });`;

test("as an --extension, its spans are sent before the command exits", async (context) => {
  const server = await providerServer(["Hello"]);
  context.onTestFinished(() => server.close());
  const model = ["--model", "openai-compatible/m", "--base-url", server.baseURL];
  const cli = sandbox(context, { "trace.mjs": EXTENSION });
  const { stdout, stderr } = await cli.run(["run", "Hi", "--extension", "trace.mjs", ...model]);
  expect(stdout).toBe("Hello\n");
  expect(stderr).toMatch(/name: 'chat m'.*name: 'invoke_agent'/s);
});
