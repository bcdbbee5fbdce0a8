export { type CommandReply, type MemoryEnvOptions, memoryEnv } from "../adapters/env/memory.js";
export { memoryStorage } from "../adapters/storage/memory.js";
export { type SubagentOptions, subagent } from "../agent/subagent.js";
export type { CompactionOptions } from "../core/compaction/window.js";
export type { HarnessEvent, Listener } from "../core/events.js";
export { AgentHarness, type Extension, type HarnessOptions } from "../core/harness.js";
export { type Input, type MessageInput, toMessages } from "../core/input.js";
export type { Action } from "../core/lane/gate.js";
export type { Lane, PromptOptions, QueueOptions } from "../core/lane/lane.js";
export type { SettleAnswer } from "../core/lane/settle.js";
export type { LaneSnapshot, Watch } from "../core/lane/snapshot.js";
export type { LaneStatus, OperationStatus } from "../core/lane/status.js";
export { checkBudget, type RetryOptions, type Turn } from "../core/options.js";
export * from "../core/ports/index.js";
export type { Skill } from "../core/prompt/skills.js";
export type { PromptTemplate } from "../core/prompt/templates.js";
export type { ReplyInput } from "../core/reply.js";
export type { Entry, Settings } from "../core/session/entries.js";
export type {
  Budget,
  CallInfo,
  ErrorInfo,
  LaneRecord,
  Outcome,
  PendingCall,
  QueueItem,
} from "../core/session/records.js";
export { type LogQuery, Session } from "../core/session/session.js";
export type { Exported } from "../core/session/transfer.js";
export { HOOK_NAMES, type Hooks } from "../hooks/dispatch.js";
export { protectPaths, requireApproval } from "../hooks/guards.js";
export type { Hook, HookEvent, HookName, HookResult } from "../hooks/types.js";
