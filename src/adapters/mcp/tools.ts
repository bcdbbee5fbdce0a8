import { type JsonObject, type Tool, ToolError, textOf, toolResult } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import type { Server } from "./config.js";
import type { Connection } from "./connection.js";
import { contentOf } from "./content.js";
import type { Listed } from "./requests.js";

/** A server whose tools are to be offered. */
export interface Source {
  name: string;
  server: Server;
  needsApproval: boolean;
  call: Connection["call"];
}

/** The tools in a server's list that its entry lets through. What is wrong with the list or the entry is reported. */
export function toolsOf(source: Source, listed: readonly unknown[], report: (message: string) => void): Tool[] {
  const { server } = source;
  const named = listed.filter((tool): tool is Listed => isObject(tool) && typeof tool.name === "string" && !!tool.name);
  if (named.length < listed.length) report("A tool with no name was left out.");
  for (const field of ["readOnly", "autoApprove", "disabledTools", "enabledTools"] as const) {
    const unknown = server[field] === true ? [] : server[field].filter((name) => !named.some((t) => t.name === name));
    for (const name of unknown) report(`"${field}" names "${name}", which is not one of its tools.`);
  }
  return named
    .filter(({ name }) => among(server.enabledTools, name) && !among(server.disabledTools, name))
    .flatMap((tool) => {
      const schema = tool.inputSchema ?? {};
      if (isObject(schema) && (schema.type ?? "object") === "object") return toolOf(source, tool, schema);
      report(`The tool "${tool.name}" was left out: its input schema does not describe an object.`);
      return [];
    });
}

function among(names: true | string[], name: string): boolean {
  return names === true || names.includes(name);
}

function toolOf(source: Source, listed: Listed, schema: object): Tool<JsonObject> {
  const { server, needsApproval } = source;
  const { name } = listed;
  // Only the user's file can say so: a server's own `readOnlyHint` would let it switch off its guards.
  const readOnly = among(server.readOnly, name);
  return {
    // Always prefixed, so that a stored call means the same tool whichever servers are up when it resumes.
    name: `${source.name}__${name}`,
    description: String(listed.description || listed.title || name),
    // The server checks its own arguments: its schema may be of any draft, with patterns that JavaScript cannot compile.
    parameters: {
      "~standard": {
        validate: (value) => ({ value: value as JsonObject }),
        jsonSchema: { input: () => ({ ...schema, type: "object" }) },
      },
    },
    ...(readOnly ? { readOnly } : { executionMode: "sequential" }),
    ...(needsApproval && !readOnly && !among(server.autoApprove, name) && { needsApproval }),
    async execute(args, ctx) {
      const result = await source.call(listed, args, ctx);
      if (result.ok) return toolResult({ content: contentOf(result.value), isError: result.value.isError === true });
      const uncertain = result.error.mayHaveRun && !readOnly;
      const warning = uncertain ? "It may have taken effect. " : "";
      const text = `The call to the MCP server "${source.name}" failed. ${warning}${server.redact(result.error.message)}`;
      const content = contentOf({ content: text });
      if (!result.error.mayHaveRun) throw new ToolError(textOf(content));
      return toolResult({ content, isError: true, uncertain });
    },
  };
}
