import { checkFields } from "../core/ports/check.js";
import { AgentHarnessError, type ExecutionEnv, type Tool } from "../core/ports/index.js";
import { bash } from "./bash.js";
import { nothingHappened } from "./change-file.js";
import { edit } from "./edit.js";
import type { FileTool } from "./file-tool.js";
import { find } from "./find.js";
import { grep } from "./grep.js";
import { ls } from "./ls.js";
import { read } from "./read.js";
import { type Boundaries, Workspace } from "./workspace.js";
import { write } from "./write.js";

/** The names of the seven built-in tools. */
export const BUILTIN_TOOL_NAMES: readonly string[] = ["read", "write", "edit", "bash", "grep", "find", "ls"];

/** The names of the built-in tools that change nothing. */
export const READ_ONLY_TOOL_NAMES: readonly string[] = ["read", "grep", "find", "ls"];

/** Which built-in tools to make, and where they may go. */
export interface BuiltinToolsOptions extends Boundaries {
  /** Default: all seven. */
  names?: readonly string[];
}

/** The built-in tools, working in `env`. The file tools stay inside its working directory; `bash` is not confined. */
export function builtinTools(env: ExecutionEnv, options: BuiltinToolsOptions = {}): Tool[] {
  checkFields("builtinTools", options, ["names", "readable", "hidden"]);
  const bind = <Args>(tool: FileTool<Args>): Tool<Args> => ({
    ...tool,
    async execute(args, ctx) {
      if (ctx.signal.aborted) nothingHappened(ctx.signal.reason);
      return tool.execute(args, ctx, await Workspace.open(env, options).catch(nothingHappened));
    },
  });
  const tools = [bind(read), bind(write), bind(edit), bash(env), bind(grep), bind(find), bind(ls)];
  return [...new Set(options.names ?? BUILTIN_TOOL_NAMES)].map((name) => {
    const tool = tools.find((candidate) => candidate.name === name);
    if (tool) return tool;
    const message = `There is no built-in tool ${JSON.stringify(name)}. Choose from ${BUILTIN_TOOL_NAMES.join(", ")}.`;
    throw new AgentHarnessError("invalid_argument", message);
  });
}
