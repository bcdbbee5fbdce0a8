export { BUILTIN_TOOL_NAMES, type BuiltinToolsOptions, builtinTools, READ_ONLY_TOOL_NAMES } from "../tools/index.js";
