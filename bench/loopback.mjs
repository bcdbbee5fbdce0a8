// A model server on loopback that streams a script's answer as Chat Completions.
import { once } from "node:events";
import { createServer } from "node:http";

const event = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ id: "0", choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

export async function chatServer(script) {
  const server = createServer(async (request, response) => {
    await once(request.resume(), "end");
    // Belay asks for the list of models, to learn the context window.
    if (request.method === "GET") {
      return response.writeHead(200, { "content-type": "application/json" }).end('{"data":[{"id":"scripted"}]}');
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for await (const content of script.chunks()) response.write(event({ content }));
    response.end(`${event({}, "stop")}data: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, close: () => server.close().closeAllConnections() };
}
