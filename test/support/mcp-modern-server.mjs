// A server of the official SDK that speaks only protocol 2026-07-28. Run as a program, it serves over stdio.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (value) => ({ content: [{ type: "text", text: value }] });

/** `unlock` adds the tool `refund`. Over HTTP each request has a new server, so `shop` holds what has happened. */
export function modernServer(shop = {}) {
  const server = new McpServer({ name: "shop", version: "1" }, { instructions: "Unlock before a refund." });
  const addRefund = () => server.registerTool("refund", {}, () => text("refunded"));
  const region = z.string().meta({ "x-mcp-header": "Region" });
  server.registerTool("find", { inputSchema: z.object({ region }) }, (args) => text(`found in ${args.region}`));
  server.registerTool("unlock", {}, () => {
    shop.unlocked = true;
    addRefund();
    shop.announce?.();
    return text("unlocked");
  });
  if (shop.unlocked) addRefund();
  return server;
}

if (process.argv[2] === "stdio") serveStdio(() => modernServer(), { legacy: "reject" });
