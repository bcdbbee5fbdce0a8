export { type CommandReply, type MemoryEnvOptions, memoryEnv } from "../adapters/env/memory.js";
export { fallback } from "../adapters/models/fallback.js";
export { type ProxyModelOptions, proxyModel } from "../adapters/models/proxy.js";
export { memoryStorage } from "../adapters/storage/memory.js";
export { type AskUserOptions, askUser } from "../agent/ask-user.js";
export { type SubagentOptions, subagent } from "../agent/subagent.js";
export type { CompactionOptions } from "../core/compaction/window.js";
export type { Action } from "../core/effects/gate.js";
export { AgentHarness, type Extension, type HarnessOptions } from "../core/harness.js";
export { HOOK_NAMES, type Hooks } from "../core/hooks/dispatch.js";
export type { Hook, HookEvent, HookName, HookResult } from "../core/hooks/types.js";
export type { AnswerOptions, Lane, PromptOptions, QueueOptions } from "../core/lane/lane.js";
export type { SettleAnswer, SettleOptions } from "../core/lane/settle.js";
export type { SignalOptions } from "../core/lane/signal.js";
export type { LaneSnapshot, Watch } from "../core/lane/watch.js";
export * from "../core/ports/index.js";
export type { Skill } from "../core/prompt/skills.js";
export type { PromptTemplate } from "../core/prompt/templates.js";
export type { Entry, Settings } from "../core/session/entries.js";
export type { HarnessEvent, Listener } from "../core/session/events.js";
export type {
  BackgroundCall,
  Budget,
  CallInfo,
  ErrorInfo,
  LaneRecord,
  Outcome,
  PendingCall,
  QueueItem,
  WaitingCall,
} from "../core/session/records.js";
export { type LogQuery, Session } from "../core/session.js";
export { checkBudget, type RetryOptions, type Turn } from "../core/setup/options.js";
export type { LaneStatus, OperationStatus } from "../core/state/status.js";
export type { Exported } from "../core/transfer/transfer.js";
export { type Input, type MessageInput, toMessages } from "../core/values/input.js";
export type { ReplyInput } from "../core/values/reply.js";
export { protectPaths, requireApproval } from "../hooks/guards.js";
