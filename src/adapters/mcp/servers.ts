import { type JsonObject, messageOf, type Tool, ToolError, textOf, toolResult } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import { parseServer, readEntries, type Server } from "./config.js";
import type { McpConfig, McpConnection, McpOptions, McpProblem } from "./connect.js";
import { Connection } from "./connection.js";
import { contentOf } from "./content.js";

/** A tool as its server lists it. */
interface Listed extends Record<string, unknown> {
  name: string;
}

/** A server that has answered. */
interface Connected {
  name: string;
  server: Server;
  connection: Connection;
  listed: unknown[];
}

/** Connects to all the servers at once, and gathers their tools in the configuration's order. */
export async function connectServers(source: string | McpConfig, options: McpOptions): Promise<McpConnection> {
  const { cwd = process.cwd(), env = process.env, timeoutMs = 60_000, connectTimeoutMs = 30_000 } = options;
  const connections: Connection[] = [];

  async function connect([name, entry]: [string, unknown]): Promise<Connected | McpProblem | undefined> {
    let server: Server | undefined;
    let connection: Connection | undefined;
    try {
      server = parseServer(entry, env);
      if (!server) return undefined;
      connection = new Connection(server, { cwd, timeoutMs, connectTimeoutMs });
      connections.push(connection);
      return { name, server, connection, listed: await connection.listTools() };
    } catch (error) {
      await connection?.close();
      return { server: name, message: server?.redact(messageOf(error)) ?? messageOf(error) };
    }
  }

  const tools = new Map<string, Tool>();
  const problems: McpProblem[] = [];
  for (const attempt of await Promise.all((await readEntries(source)).map(connect))) {
    if (!attempt) continue;
    if ("message" in attempt) {
      problems.push(attempt);
      continue;
    }
    const { server, listed } = attempt;
    const report = (message: string) => problems.push({ server: attempt.name, message });
    const named = listed.filter(
      (tool): tool is Listed => isObject(tool) && typeof tool.name === "string" && !!tool.name,
    );
    if (named.length < listed.length) report("A tool with no name was left out.");
    const isOffered = (name: string) => among(server.enabledTools, name) && !among(server.disabledTools, name);
    for (const description of named.filter(({ name }) => isOffered(name))) {
      const tool = toolOf(description, attempt, options.needsApproval ?? false);
      if (!tool) report(`The tool "${description.name}" was left out: its input schema does not describe an object.`);
      else if (tools.has(tool.name)) report(`The tool "${description.name}" was left out: "${tool.name}" is taken.`);
      else tools.set(tool.name, tool);
    }
    for (const field of ["readOnly", "autoApprove", "disabledTools", "enabledTools"] as const) {
      const unknown = server[field] === true ? [] : server[field].filter((name) => !named.some((t) => t.name === name));
      for (const name of unknown) report(`"${field}" names "${name}", which is not one of its tools.`);
    }
  }

  return {
    tools: [...tools.values()],
    problems,
    async close() {
      await Promise.all(connections.map((connection) => connection.close()));
    },
  };
}

function among(names: true | string[], name: string): boolean {
  return names === true || names.includes(name);
}

function toolOf(listed: Listed, from: Connected, needsApproval: boolean): Tool<JsonObject> | undefined {
  const { server, connection } = from;
  const { name, execution } = listed;
  const schema = listed.inputSchema ?? {};
  if (!isObject(schema) || (schema.type ?? "object") !== "object") return undefined;
  // Only the user's file can say so: a server's own `readOnlyHint` would let it switch off its guards.
  const readOnly = among(server.readOnly, name);
  const asTask = isObject(execution) && execution.taskSupport === "required";
  return {
    // Always prefixed, so that a stored call means the same tool whichever servers are up when it resumes.
    name: `${from.name}__${name}`,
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
      const result = await connection.call({ name, asTask }, args, ctx);
      if (result.ok) return toolResult({ content: contentOf(result.value), isError: result.value.isError === true });
      const uncertain = result.error.mayHaveRun && !readOnly;
      const warning = uncertain ? "It may have taken effect. " : "";
      const text = `The call to the MCP server "${from.name}" failed. ${warning}${server.redact(result.error.message)}`;
      const content = contentOf({ content: text });
      if (!result.error.mayHaveRun) throw new ToolError(textOf(content));
      return toolResult({ content, isError: true, uncertain });
    },
  };
}
