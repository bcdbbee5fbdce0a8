import type { JsonObject, Tool, ToolContext } from "../core/ports/index.js";
import type { Workspace } from "./workspace.js";

/** A built-in tool, before it is bound to an environment. */
export interface FileTool<Args> extends Omit<Tool<Args>, "execute"> {
  execute(args: Args, ctx: ToolContext, workspace: Workspace): Promise<unknown>;
}

/** The JSON Schema of an object with these properties and no others, so that a misspelt one is not ignored. */
export function parameters(required: JsonObject, optional: JsonObject = {}): JsonObject {
  const properties = { ...required, ...optional };
  return { type: "object", properties, required: Object.keys(required), additionalProperties: false };
}

/** The schema of the path of a file. */
export const FILE_PATH = { type: "string", description: "Absolute, or relative to the working directory" };
