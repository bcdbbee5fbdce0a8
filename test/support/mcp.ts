import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { ToolError, textOf } from "../../src/core/ports/index.js";
import { connectMcp } from "../../src/entry/mcp.js";

const reference = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-everything/dist/index.js");

/** The entry of the official reference server, over stdio. */
export const referenceServer = { command: process.execPath, args: [reference, "stdio"] };

/** The entry of a server that misbehaves on request. */
export const faultyServer = (mode = "") => ({
  command: process.execPath,
  args: [fileURLToPath(new URL("mcp-faulty-server.mjs", import.meta.url)), mode],
});

// Left alone, the reference server listens on every interface, and does not say which port it was given.
const LOOPBACK = `import { Server } from "node:net";
const { listen } = Server.prototype;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => process.send(this.address().port));
};
process.on("disconnect", () => process.exit());`;

/** Starts the reference server on a loopback port, until the test ends. */
export async function serveReference(transport: "streamableHttp" | "sse", port = 0) {
  const args = ["--import", `data:text/javascript,${encodeURIComponent(LOOPBACK)}`, reference, transport];
  const child = spawn(process.execPath, args, {
    env: { PORT: `${port}` },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  const [bound] = await once(child, "message");
  return { port: bound, url: `http://127.0.0.1:${bound}/${transport === "sse" ? "sse" : "mcp"}`, kill };
}

/** Connects until the test ends. `call` runs a tool as the harness would, and adds the result's `text`, and `notRun`. */
export async function connect(config, options = {}) {
  const mcp = await connectMcp(typeof config === "string" ? config : { mcpServers: config }, options);
  onTestFinished(() => mcp.close());
  const tool = (name) => mcp.tools.find((candidate) => candidate.name === name);
  async function call(name, args = {}, ctx = {}) {
    const result = await tool(name)
      .execute(args, { signal: new AbortController().signal, update() {}, ...ctx })
      .catch((error) => {
        if (!(error instanceof ToolError)) throw error;
        return { content: [{ type: "text", text: error.message }], isError: true, uncertain: false, notRun: true };
      });
    return { ...result, text: textOf(result.content) };
  }
  return { ...mcp, mcp, tool, call };
}
