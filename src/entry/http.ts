export type { Act, Authorize, Grant } from "../http/authorize.js";
export { type HttpOptions, httpHandler } from "../http/handler.js";
export { type ModelProxyOptions, modelProxy } from "../http/model-proxy.js";
