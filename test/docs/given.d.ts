// What a sample in the docs may use without making it first.
declare const harness: import("belay-harness").AgentHarness;
declare const model: import("belay-harness").Model;
declare const pool: import("belay-harness").Pool;
declare const session: import("belay-harness").Session;
declare const tools: import("belay-harness").Tool[];
declare const callId: string;
declare const requestId: string;
