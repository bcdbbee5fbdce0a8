// belay run --extension examples/hook-extension/guard-rails.mjs "Tidy up this project"

/** Blocks `git push`, asks before `rm`, hides card numbers from the model and the store, and adds a tool. */
export default function guardRails(harness) {
  harness.hooks.on("before_tool", ({ toolName, args }) => {
    if (toolName !== "bash") return;
    if (/\bgit\s+push\b/.test(args.command)) return { block: { reason: "People push. Leave the commit for review." } };
    if (/\brm\s/.test(args.command)) return { ask: { reason: "It deletes files." } };
  });

  harness.hooks.on("after_tool", ({ content }) => ({
    content: content.map((block) =>
      block.type === "text" ? { ...block, text: block.text.replace(/\b(?:\d{4}[ -]?){3}\d{4}\b/g, "[card]") } : block,
    ),
  }));

  harness.addTool({
    name: "today",
    description: "Today's date",
    parameters: { type: "object", properties: {} },
    readOnly: true,
    execute: () => new Date().toISOString().slice(0, 10),
  });
}
