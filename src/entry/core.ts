export * from "../core/ports/index.js";
