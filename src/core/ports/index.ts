export * from "./errors.js";
export * from "./file-system.js";
export * from "./messages.js";
export * from "./model.js";
export * from "./result.js";
export * from "./shell.js";
export * from "./storage.js";
export * from "./tool.js";
