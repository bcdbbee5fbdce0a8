import type {
  AgentContext,
  PermissionOption,
  RequestPermissionRequest,
  RequestPermissionResponse,
  StopReason,
} from "@agentclientprotocol/sdk";
import { type AllowingAgent, goOn, type Verdict } from "../agent/allowances.js";
import { ASK_USER } from "../agent/ask-user.js";
import { CONSENT_REASON } from "../agent/guards.js";
import { DEFERRED_POLL_MS, sleepUntil, standingOf } from "../agent/standing.js";
import type { AgentHarness } from "../core/harness.js";
import { check } from "../core/ports/check.js";
import { type ContentBlock, textOf } from "../core/ports/index.js";
import type { Outcome, PendingCall, Suspension } from "../core/session/records.js";
import { matchWait, needsHigherBudget, waitsForCaller } from "../core/state/wait.js";
import { fenced, toolCallOf, verbatim } from "./content.js";
import { Updates } from "./updates.js";

/** A session's main lane, as an editor drives it: one turn at a time, which lasts until the user has to speak. */
export class EditorSession {
  readonly harness: AgentHarness;
  readonly #updates: Updates;
  readonly #closed = new AbortController();
  /** There while a turn is open. */
  #turn: AbortController | undefined;

  constructor(
    private readonly agent: AllowingAgent,
    private readonly editor: AgentContext,
  ) {
    this.harness = agent.harness;
    this.harness.subscribe(({ type }) => type === "close" && this.#closed.abort());
    const sessionId = this.harness.session.id;
    this.#updates = new Updates(agent, (update) => {
      editor.notify("session/update", { sessionId, update }).catch(() => {});
    });
  }

  /** Shows the conversation, and what it was left waiting for. The protocol lets nothing run outside a turn. */
  async replay(): Promise<void> {
    await this.#updates.replay();
    const { question, isOpen } = await this.#standing();
    if (question) this.#updates.say(question.text);
    else if (isOpen && !this.#turn) this.#updates.say("This run was left open. Your next message goes on with it.");
  }

  async prompt(input: ContentBlock[]): Promise<StopReason> {
    check(!this.#turn, "This session is at work on a prompt. Wait for it, or cancel it.");
    this.#turn = new AbortController();
    const { signal } = this.#turn;
    // Before the first turn an editor may not know the session yet.
    for (const { path, message } of this.agent.problems.splice(0)) this.#updates.say(`Skipped ${path}: ${message}`);
    try {
      const reason = await this.#drive(await this.#start(input, signal), signal);
      if (!signal.aborted) return reason;
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      // A cancellation can come between two operations, when there is none to abort.
      if (signal.aborted) await this.harness.abort().catch(() => {});
      this.#turn = undefined;
    }
    return "cancelled";
  }

  async cancel(): Promise<void> {
    if (!this.#turn) return;
    this.#turn.abort();
    await this.harness.abort().catch(() => {});
  }

  #standing() {
    return standingOf(this.harness.session, "main");
  }

  /** A message answers an open question, or joins the run that was left open, or else starts one. */
  async #start(input: ContentBlock[], signal: AbortSignal): Promise<Outcome> {
    const { harness } = this;
    const [{ question }, { operation }] = await Promise.all([this.#standing(), harness.session.status("main")]);
    const attached = input.filter(({ type }) => type !== "text");
    if (question) {
      await harness.signal(ASK_USER, textOf(input), { callId: question.callId });
      if (operation && attached.length > 0) await harness.steer(attached);
    } else if (needsHigherBudget(operation)) await harness.abort();
    else if (operation?.kind === "run") await harness.steer(input);
    else if (operation) await harness.resume();
    signal.throwIfAborted();
    const goesOn = question || (operation?.kind === "run" && !needsHigherBudget(operation));
    return goesOn ? harness.resume() : harness.prompt(input);
  }

  async #drive(first: Outcome, signal: AbortSignal): Promise<StopReason> {
    const { harness } = this;
    let wokeAt: number | undefined;
    for (let outcome = first; ; ) {
      if (outcome.status !== "suspended") this.#warn(outcome);
      if (outcome.status === "failed") throw Object.assign(new Error(), outcome.error);
      await harness.waitForIdle();
      const standing = await this.#standing();
      const { suspension, question } = standing;
      signal.throwIfAborted();
      const next = await goOn(this.agent, harness, standing, (call, always) =>
        this.#askPermission(call, always, signal),
      );
      if (next) outcome = next;
      else if (!suspension) return stopReasonOf(outcome);
      else {
        const { wakeAt = Date.now() + DEFERRED_POLL_MS } = suspension;
        const isDue = wakeAt <= Date.now() && wakeAt !== wokeAt;
        // A background call's timer does not keep the user waiting.
        const { operation } = await harness.session.status("main");
        const sleeps = operation && !waitsForCaller(suspension) && wakeAt !== wokeAt;
        if (!isDue) this.#updates.say(question?.text ?? describeWait(suspension));
        if (!isDue && !sleeps) return needsHigherBudget(suspension) ? "max_turn_requests" : "end_turn";
        await sleepUntil(wakeAt, AbortSignal.any([signal, this.#closed.signal]));
        signal.throwIfAborted();
        wokeAt = wakeAt;
        outcome = await harness.resume();
      }
    }
  }

  async #askPermission(call: PendingCall, mayAllowAlways: boolean, signal: AbortSignal): Promise<Verdict> {
    const { toolName, args, reason = CONSENT_REASON } = call;
    this.#updates.announce(call);
    const command = toolName === "bash" && typeof args.command === "string" ? args.command : undefined;
    const what = (await this.#updates.showDiff(call)) ?? [verbatim(command ?? JSON.stringify(args, null, 2))];
    const content = reason === CONSENT_REASON ? what : [verbatim(reason), ...what];
    const always = `Always allow this ${command ? "command" : "tool"}`;
    const options: PermissionOption[] = [
      { optionId: "allow", kind: "allow_once", name: call.repeats ? "Run it again" : "Allow" },
      ...(mayAllowAlways ? [{ optionId: "always", kind: "allow_always", name: always } as const] : []),
      { optionId: "deny", kind: "reject_once", name: "Deny" },
    ];
    signal.throwIfAborted();
    const request: RequestPermissionRequest = {
      sessionId: this.harness.session.id,
      toolCall: { ...toolCallOf(call), content },
      options,
    };
    const answer = await new Promise<RequestPermissionResponse | undefined>((resolve, reject) => {
      // Only one request is open at a time, and an editor may never answer one that was cancelled.
      signal.onabort = () => resolve(undefined);
      this.editor.request("session/request_permission", request).then(resolve, reject);
    });
    const choice = answer?.outcome.outcome === "selected" ? answer.outcome.optionId : undefined;
    if (choice === undefined) this.#turn?.abort();
    signal.throwIfAborted();
    return choice === "allow" ? "yes" : choice === "always" && mayAllowAlways ? "always" : "no";
  }

  #warn({ uncertain = [] }: Outcome): void {
    for (const call of uncertain)
      this.#updates.say(`This may or may not have taken effect, so check it:\n\n${fenced(toolCallOf(call).title)}`);
  }
}

function stopReasonOf({ status, stopReason }: Outcome): StopReason {
  if (status === "aborted") return "cancelled";
  if (status === "declined" || stopReason === "refusal") return "refusal";
  return stopReason === "length" ? "max_tokens" : "end_turn";
}

function describeWait(suspension: Suspension): string {
  const { wakeAt, error, waiting = [] } = suspension;
  const until = wakeAt === undefined ? "" : ` until ${new Date(wakeAt).toLocaleString()}`;
  const signals = waiting.flatMap(({ name }) => name ?? []).join(", ");
  return matchWait(suspension, {
    approval: () => "Waiting for approval.",
    signal: () =>
      `Waiting for the signal ${signals}${until}. Close the session here, and send it with \`belay signal\`.`,
    budget: () => "The run has reached its budget. Your next message starts another.",
    outage: () => `The provider is down, so this waits${until}. ${error?.message ?? ""}`,
    deferred: () => "Waiting for the provider's deferred reply.",
    timer: () => `Waiting${until}.`,
    manual: () => "Waiting to be driven.",
  });
}
