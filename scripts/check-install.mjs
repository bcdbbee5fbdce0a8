// Installs the package outside the checkout, as a user would, and runs the demo and the README's example there.
// Usage: node scripts/check-install.mjs tarball|git...     A git install takes what is committed.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { transformSync } from "esbuild";
import { buildEnvironment } from "./build-environment.mjs";

const root = process.cwd();
const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const [, example] = /^```ts\n(.*?)^```/ms.exec(readFileSync("README.md", "utf8"));
// Where SQLite has to be compiled, this halves the wait.
const env = { ...buildEnvironment(), CFLAGS: "-O0", CXXFLAGS: "-O0" };
const sh = (command, cwd) => execSync(command, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });

/** Loaded before the example, it stands in for the provider: one refund, then an answer. */
const PROVIDER = `
import { createServer } from "node:http";
const blocks = [{ type: "tool_use", id: "toolu_1", name: "issue_refund", input: { order: "1042" } }, { type: "text", text: "Refunded." }];
const server = createServer((request, response) => {
  const block = blocks.shift();
  const events = [
    { type: "message_start", message: { id: "m", role: "assistant", content: [], usage: { input_tokens: 1, output_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: block.input ? { ...block, input: {} } : { ...block, text: "" } },
    { type: "content_block_delta", index: 0, delta: block.input ? { type: "input_json_delta", partial_json: JSON.stringify(block.input) } : { type: "text_delta", text: block.text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: block.input ? "tool_use" : "end_turn" }, usage: { output_tokens: 1 } },
    { type: "message_stop" },
  ];
  request.resume().on("end", () => response.writeHead(200, { "content-type": "text/event-stream", connection: "close" })
    .end(events.map((event) => "event: " + event.type + "\\ndata: " + JSON.stringify(event) + "\\n\\n").join("")));
}).unref();
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
Object.assign(process.env, { ANTHROPIC_API_KEY: "test-key", ANTHROPIC_BASE_URL: "http://127.0.0.1:" + server.address().port });
`;

const sources = {
  tarball: (dir) => join(dir, JSON.parse(sh(`npm pack --json --pack-destination "${dir}"`, root))[0].filename),
  git: () => `git+${pathToFileURL(root)}`,
};

for (const kind of process.argv.slice(2)) {
  const dir = mkdtempSync(join(tmpdir(), "belay-install-"));
  try {
    writeFileSync(join(dir, "package.json"), '{ "private": true }');
    sh(`npm install "${sources[kind](dir)}" zod`, dir);
    // Anthropic's SDK brings OpenTelemetry's API along for itself.
    for (const optional of Object.keys(manifest.peerDependencies).filter((name) => name !== "@opentelemetry/api")) {
      assert.ok(!existsSync(join(dir, "node_modules", optional)), `${optional} is optional, and was installed.`);
    }
    assert.match(sh("npx --no belay demo", dir), /repeated +0 model requests, 0 tool calls/);

    const entries = Object.keys(manifest.exports).filter((entry) => !entry.endsWith(".json"));
    writeFileSync(join(dir, "all.mjs"), entries.map((entry) => `import "belay-harness${entry.slice(1)}";`).join("\n"));
    sh("node all.mjs", dir);

    writeFileSync(join(dir, "provider.mjs"), PROVIDER);
    writeFileSync(join(dir, "example.mjs"), transformSync(example, { loader: "ts" }).code);
    const runExample = () => sh("node --import ./provider.mjs example.mjs", dir);
    assert.match(runExample(), /Refunding 1042.*Refunded\./s);
    assert.equal(runExample().trim(), "Refunded.");
    console.log(`The ${kind} install works on Node ${process.version}.`);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
