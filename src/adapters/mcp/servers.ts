import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, type Tool } from "../../core/ports/index.js";
import { parseServer, readEntries, type Server } from "./config.js";
import { Connection, type Description, type Settings } from "./connection.js";
import { within } from "./link.js";
import type { McpConfig, McpConnection, McpOptions, McpProblem } from "./options.js";
import { type Source, toolsOf } from "./tools.js";

/** What one server offers now, and what is wrong with it. */
interface Offer {
  name: string;
  tools: Tool[];
  instructions: string;
  problems: string[];
  connection?: Connection;
}

const MAX_INSTRUCTION_CHARACTERS = 10_000;
/** A server that adds ten tools says so ten times. */
const GATHER_CHANGES_MS = 50;
const LONGEST_WAIT_FOR_LIST_MS = 5000;

/** Connects to all the servers at once, and gathers their tools in the configuration's order. */
export async function connectServers(config: string | McpConfig, options: McpOptions): Promise<McpConnection> {
  const { cwd = process.cwd(), timeoutMs = 60_000, connectTimeoutMs = 30_000 } = options;
  const settings = { cwd, timeoutMs, connectTimeoutMs };
  const listeners = new Set<() => void>();
  let offers: Offer[] = [];

  function update(): void {
    Object.assign(mcp, gather(offers));
    for (const listener of listeners) {
      try {
        listener();
      } catch (error) {
        mcp.problems.push({ server: "", message: `A listener could not take the new tools: ${messageOf(error)}` });
      }
    }
  }

  const mcp: McpConnection = {
    ...gather(offers),
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    async close() {
      listeners.clear();
      await Promise.all(offers.map(({ connection }) => connection?.close()));
    },
  };
  const entries = await readEntries(config);
  offers = await Promise.all(
    entries.map(([name, entry]) => connectServer(name, entry, { ...options, ...settings }, update)),
  );
  update();
  return mcp;
}

/** Connects to one server, and keeps its offer up to date. It never rejects. */
async function connectServer(
  name: string,
  entry: unknown,
  options: McpOptions & Settings,
  onUpdate: () => void,
): Promise<Offer> {
  const offer: Offer = { name, tools: [], instructions: "", problems: [] };
  let server: Server | undefined;
  try {
    server = parseServer(entry, options.env ?? process.env);
  } catch (error) {
    offer.problems.push(messageOf(error));
  }
  if (!server) return offer;

  let listing = Promise.resolve();
  let isQueued = false;
  let known = "";
  const connection = new Connection(server, options, () => {
    if (isQueued) return;
    isQueued = true;
    listing = listing.then(async () => {
      await sleep(GATHER_CHANGES_MS);
      isQueued = false;
      // The old list stands if the new one cannot be had: the next call restarts the server, which lists again.
      await connection.describe().then(accept, () => {});
    });
  });
  const source: Source = {
    name,
    server,
    needsApproval: options.needsApproval ?? false,
    async call(tool, args, ctx) {
      const result = await connection.call(tool, args, ctx);
      // Tools that this call brought are there for the model's next request.
      if (result.ok) await within(LONGEST_WAIT_FOR_LIST_MS, listing, ctx.signal);
      return result;
    },
  };

  function accept(description: Description): void {
    if (known === JSON.stringify(description)) return;
    known = JSON.stringify(description);
    offer.problems = [];
    offer.tools = toolsOf(source, description.tools, (message) => offer.problems.push(message));
    offer.instructions = description.instructions;
    onUpdate();
  }

  offer.connection = connection;
  listing = connection
    .describe()
    .then(accept)
    .catch((error) => {
      offer.problems.push(source.server.redact(messageOf(error)));
      return connection.close();
    });
  await listing;
  return offer;
}

function gather(offers: readonly Offer[]): Pick<McpConnection, "tools" | "instructions" | "problems"> {
  const tools = new Map<string, Tool>();
  const problems: McpProblem[] = [];
  for (const { name: server, ...offer } of offers) {
    problems.push(...offer.problems.map((message) => ({ server, message })));
    for (const tool of offer.tools) {
      if (tools.has(tool.name)) problems.push({ server, message: `A tool was left out: "${tool.name}" is taken.` });
      else tools.set(tool.name, tool);
    }
  }
  const instructions = offers.filter((offer) => offer.instructions && offer.tools.length > 0).map(instructionsOf);
  return { tools: [...tools.values()], instructions: instructions.join("\n\n"), problems };
}

function instructionsOf({ name, instructions }: Offer): string {
  const kept = instructions.slice(0, MAX_INSTRUCTION_CHARACTERS).toWellFormed();
  const note = kept.length < instructions.length ? "\n[The rest was cut.]" : "";
  return `Instructions from the MCP server "${name}", whose tools' names start with ${name}__:\n\n${kept}${note}`;
}
