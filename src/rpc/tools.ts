import type { NamedModels } from "../agent/models.js";
import { subagent } from "../agent/subagent.js";
import type { AgentHarness } from "../core/harness.js";
import type { Delegation, Tool } from "../core/ports/index.js";
import { invalidArgument } from "./errors.js";
import type { Host } from "./host/host.js";
import { approvalOf, hostTool } from "./host/tools.js";
import type { Child, HostTool, ToolSet } from "./protocol/declarations.js";

/** Turns what a host declares into the tools of one harness. */
export class SessionTools {
  /** The names of the tools that cannot start without the host. */
  readonly needHost = new Set<string>();
  #declared: Set<string>;

  constructor(
    private readonly host: Host,
    private readonly harness: AgentHarness,
    private readonly models: NamedModels,
    private readonly builtin: readonly Tool[],
    /** The built-in tools that the harness has by now. */
    offered: readonly string[] = [],
  ) {
    this.#declared = new Set(offered);
  }

  /** Replaces the tools that the host declared, and keeps the others. */
  set({ tools = [], hostTools = [], subagents = [] }: ToolSet): void {
    const others = this.harness.getTools().filter(({ name }) => !this.#declared.has(name));
    const named = this.#pick(tools, others).filter((tool) => !others.includes(tool));
    const declared = [...named, ...hostTools.map((tool) => this.#hosted(tool))];
    for (const child of subagents) {
      const { name, description, executionMode } = child;
      const needsApproval = approvalOf(this.host, this.harness.session.id, child);
      const delegation = this.child(child, [...declared, ...others]);
      declared.push(subagent({ ...delegation, name, description, executionMode, needsApproval }));
    }
    this.harness.setTools([...declared, ...others]);
    this.#declared = new Set(declared.map(({ name }) => name));
  }

  add(tool: HostTool): void {
    this.harness.addTool(this.#hosted(tool));
    this.#declared.add(tool.name);
  }

  /** A guard with a misspelt name would guard nothing. */
  checkNames(option: string, names: readonly string[]): void {
    const tools = [...this.harness.getTools(), ...this.builtin];
    const known = new Set([...tools.map(({ name }) => name), ...this.needHost]);
    const unknown = names.find((name) => !known.has(name));
    if (unknown === undefined) return;
    throw invalidArgument(
      `${option} names no tool with ${JSON.stringify(unknown)}. Choose from ${[...known].join(", ")}.`,
    );
  }

  /** What a child run is made of. */
  child(child: Child, known = this.harness.getTools()): Omit<Delegation, "prompt"> {
    const { systemPrompt, thinkingLevel, model, tools = [], hostTools = [] } = child;
    return {
      systemPrompt,
      thinkingLevel,
      model: model === undefined ? undefined : this.models.get(model),
      tools: [...this.#pick(tools, known), ...hostTools.map((tool) => this.#hosted(tool))],
    };
  }

  #hosted(tool: HostTool): Tool {
    this.needHost.add(tool.name);
    return hostTool(this.host, this.harness.session.id, tool);
  }

  #pick(names: readonly string[], known: readonly Tool[]): Tool[] {
    const choices = [...known, ...this.builtin];
    return [...new Set(names)].map((name) => {
      const tool = choices.find((candidate) => candidate.name === name);
      if (tool) return tool;
      const all = [...new Set(choices.map((choice) => choice.name))].join(", ");
      throw invalidArgument(
        `There is no tool ${JSON.stringify(name)}. Choose from ${all}, or declare it in hostTools.`,
      );
    });
  }
}
