import type { ThinkingLevel } from "../../core/ports/index.js";

/** How a request departs from its usual form, to suit a server. A protocol ignores what does not concern it. */
export interface Form {
  /** The model's own output limit. */
  maxTokens?: number;
  /** The output that fits beside this request's input, or its account's credit. */
  room?: number;
  /** A guess at either. */
  outputCap?: number;
  noOutputLimit?: boolean;
  maxCompletionTokens?: boolean;
  /** For each refused level, the one to ask for instead, or none. */
  levels?: { [refused in ThinkingLevel]?: ThinkingLevel | undefined };
  leastThinking?: boolean;
  noThinkingLevel?: boolean;
  thinkingBudget?: boolean;
  /** The ids of thinking blocks whose signatures were refused. */
  staleThinking?: string[];
  noThinkingBack?: boolean;
  allThinkingBack?: boolean;
  /** Tools whose schema was refused, by wire name. */
  looseTools?: string[];
  noToolSchemas?: boolean;
  noImages?: boolean;
  noFiles?: boolean;
  noOutputSchema?: boolean;
  noStreamOptions?: boolean;
  noCacheHints?: boolean;
  noInclude?: boolean;
  noSummary?: boolean;
  noSystemRole?: boolean;
  emptyContent?: boolean;
  signedCalls?: boolean;
  replyAfterResults?: boolean;
  callsAsText?: boolean;
}
