import { checkFields } from "../core/ports/check.js";
import { type Delegation, defineTool, type Tool } from "../core/ports/index.js";

/** What a subagent is called, when to use it, and what it works with. */
export interface SubagentOptions
  extends Omit<Delegation, "prompt">,
    Pick<Tool, "needsApproval" | "executionMode" | "background"> {
  name: string;
  description: string;
}

/**
 * A tool that hands a task to a child run on its own lane, and returns the child's answer. After a crash the child
 * resumes. The parent's abort, hooks and budget reach it, and its requests for approval are the parent's.
 */
export function subagent({
  name,
  description,
  needsApproval,
  executionMode,
  background,
  ...child
}: SubagentOptions): Tool {
  checkFields("subagent", child, ["systemPrompt", "tools", "model", "thinkingLevel"]);
  return defineTool<{ task: string }>({
    name,
    description,
    needsApproval,
    executionMode,
    background,
    parameters: {
      type: "object",
      properties: { task: { type: "string", description: "The whole task. The subagent sees nothing else." } },
      required: ["task"],
    },
    replay: "safe",
    childTools: child.tools,
    execute: async ({ task }, ctx) => (await ctx.delegate({ ...child, prompt: task })).text,
  });
}
