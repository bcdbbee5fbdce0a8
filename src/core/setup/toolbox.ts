import { estimateText } from "../compaction/estimate.js";
import { check, checkChoice, checkDuration } from "../ports/check.js";
import type { Model, ThinkingLevel, Tool, ToolSpec } from "../ports/index.js";
import { checkName } from "../values/input.js";
import { type CompiledSchema, compileSchema } from "../values/schema.js";
import { type LaneOptions, MAX_DELAY_MS } from "./options.js";

/** A tool with its schema ready. */
export interface ReadyTool {
  tool: Tool;
  schema: CompiledSchema;
}

/** The tools of a request, and their estimated tokens. */
export interface Offer {
  specs: readonly ToolSpec[];
  tokens: number;
}

// A tool may carry fields of its own, but one that looks like a guard and is not would silently guard nothing.
const GUARDS = ["needsApproval", "readOnly", "executionMode", "timeoutMs", "repeatKey", "approvalTimeoutMs"];
const NEAR_MISS =
  /^((needs?|requires?)_?approval|read_?only|execution_?mode|time_?out_?ms|repeat_?key|approval_?time_?out(_?ms)?)$/i;

/** A fixed set of tools. `standing` ones are offered whichever are active. */
export class Toolbox {
  readonly tools: readonly Tool[];
  readonly #standing: readonly Tool[];
  readonly #byName = new Map<string, ReadyTool>();
  readonly #offers = new WeakMap<object, Offer>();

  constructor(tools: readonly Tool[], standing: readonly Tool[] = []) {
    check(Array.isArray(tools), "tools must be a list.");
    this.tools = [...tools];
    this.#standing = standing;
    for (const tool of [...tools, ...standing] as Tool[]) {
      check(typeof tool !== "string", `"${tool}" is only a name. builtinTools gives the built-in tools.`);
      checkName(tool?.name, "A tool's name");
      const misspelt = Object.keys(tool).find((key) => NEAR_MISS.test(key) && !GUARDS.includes(key));
      check(!misspelt, `Tool ${tool.name} has the field \`${misspelt}\`. Did you mean one of ${GUARDS.join(", ")}?`);
      check(!this.#byName.has(tool.name), `Two tools are named ${JSON.stringify(tool.name)}. Rename one.`);
      check(typeof tool.execute === "function", `Tool ${tool.name} needs an execute function.`);
      checkChoice(`The replay of tool ${tool.name}`, tool.replay, ["never", "safe", "steps"]);
      checkDuration(`The approvalTimeoutMs of tool ${tool.name}`, tool.approvalTimeoutMs);
      checkChoice(`The executionMode of tool ${tool.name}`, tool.executionMode, ["parallel", "sequential"]);
      const { timeoutMs = 1 } = tool;
      check(
        typeof timeoutMs === "number" && timeoutMs > 0 && timeoutMs <= MAX_DELAY_MS,
        `The timeoutMs of tool ${tool.name} must be a number of milliseconds, above 0 and at most ${MAX_DELAY_MS}.`,
      );
      const schema = compileSchema(tool.parameters, `The schema of tool ${tool.name}`);
      check(
        [schema.json.type ?? "object"].flat().includes("object"),
        `The schema of tool ${tool.name} must be of type "object".`,
      );
      this.#byName.set(tool.name, { tool, schema });
    }
  }

  get(name: string): ReadyTool | undefined {
    return this.#byName.get(name);
  }

  /** These tools, and those that their subagents get. */
  withChildTools(): Tool[] {
    const all = new Set([...this.tools, ...this.#standing]);
    for (const tool of all) for (const child of tool.childTools ?? []) all.add(child);
    return [...all];
  }

  /** What a model is offered when these tools are active. */
  offer(active?: readonly string[] | null): Offer {
    let offer = this.#offers.get(active ?? this);
    if (!offer) {
      const specs = [...this.#byName.values()]
        .filter(({ tool }) => !active || active.includes(tool.name) || this.#standing.includes(tool))
        .map(({ tool, schema }) => ({ name: tool.name, description: tool.description ?? "", parameters: schema.json }));
      offer = { specs, tokens: specs.length > 0 ? estimateText(JSON.stringify(specs)) : 0 };
      this.#offers.set(active ?? this, offer);
    }
    return offer;
  }
}

/** What a lane works with, unless its branch says otherwise: the harness's own, or a subagent's. */
export interface Profile {
  model: Model;
  toolbox: Toolbox;
  systemPrompt: NonNullable<LaneOptions["systemPrompt"]>;
  skillList(contextWindow: number): string;
  thinkingLevel: ThinkingLevel | undefined;
}
