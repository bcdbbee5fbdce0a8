import { join } from "node:path";
import type { ScriptedReply } from "../../testing/scripted-model.js";

export const PROMPT = "Fix the failing test, then tell the team.";
export const SESSION = "demo";

/** Where the demo keeps its project and its store. */
export const placesIn = (dir: string) => ({ cwd: join(dir, "project"), store: join(dir, "sessions.db") });

/** The scratch project. `notify.mjs` has an effect that must not happen twice, and is slow to finish. */
export const FILES = {
  "cart.mjs": "export const total = (items) => items.reduce((sum, item) => sum + item.price, 0);\n",
  "test.mjs": `import { total } from "./cart.mjs";
const got = total([{ price: 5, count: 3 }]);
console.log(got === 15 ? "1 test passed" : \`1 test failed: expected 15, got \${got}\`);
process.exitCode = got === 15 ? 0 : 1;
`,
  "notify.mjs": `import { appendFileSync } from "node:fs";
appendFileSync("outbox.txt", "To the team: the cart is fixed.\\n");
console.log("message sent");
setTimeout(() => console.log("delivery confirmed"), 30_000);
`,
};

const call = (name: string, args: Record<string, string>) => ({ toolCalls: [{ name, args }] });

/** What the scripted model says, in order. */
export const REPLIES: ScriptedReply[] = [
  call("bash", { command: "node test.mjs" }),
  call("edit", { path: "cart.mjs", oldText: "item.price", newText: "item.price * item.count" }),
  call("bash", { command: "node test.mjs" }),
  call("bash", { command: "node notify.mjs" }),
  { text: "That was cut off. I will check before I send anything again.", ...call("read", { path: "outbox.txt" }) },
  "The test passes, and the team has been told.",
];
