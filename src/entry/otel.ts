export { type TracingOptions, tracing } from "../adapters/otel/tracing.js";
